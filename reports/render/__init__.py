"""Turns pages into HTML, Markdown, JUnit and terminal text."""
