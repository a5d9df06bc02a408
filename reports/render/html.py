"""Renders a page as one HTML file that needs no network and runs no script."""

from __future__ import annotations

import base64

import jinja2

from reports.content.document import Page
from reports.text import printable


def render(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return printable(environment.get_template("page.html.j2").render(page=page))
