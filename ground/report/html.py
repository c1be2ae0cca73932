"""Fills a template, and writes it as a page that opens offline and runs no script."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from ground.words import counted, duration, quantity
from onboard.files import write_whole

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ground.report"), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters |= {
    "quantity": quantity,
    "duration": duration,
    "counted": counted,
    "seconds": lambda value: f"{value:.14g}",
    "png_url": lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}",
}


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes


def write_page(path: Path, template: str, /, **values: Any) -> None:
    write_whole(path, _TEMPLATES.get_template(template).render(**values).encode())
