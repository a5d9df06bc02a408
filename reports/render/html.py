"""Renders a page as one HTML file that needs no network and runs no script."""

from __future__ import annotations

import base64
import functools

import jinja2

from reports.content.document import Page
from reports.text import printable


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment.get_template("page.html.j2")


def render(page: Page) -> str:
    return printable(_template().render(page=page))
