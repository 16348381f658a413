"""HTML pages. Each is one file that needs no network."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import soundfile

from seldzoo.io.files import write_text

if TYPE_CHECKING:
    from seldzoo.reports.summary import Summary

LISTENING_RATE = 16000


def render(template: str, path: Path, **values: Any) -> None:
    loader = jinja2.PackageLoader("seldzoo.reports")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters["base64"] = lambda content: base64.b64encode(content).decode()
    write_text(path, pages.get_template(template).render(values))


def write_page(path: Path, title: str, summary: "Summary", config_text: str) -> None:
    """The report of a run or of a test."""
    from seldzoo.reports.plots import to_png

    sounds = {name: io.BytesIO() for name in summary.sounds}
    for name, file in sounds.items():
        soundfile.write(file, summary.sounds[name], LISTENING_RATE, format="FLAC")
    render(
        "run.html",
        path,
        title=title,
        grids=summary.grids,
        pictures={name: to_png(picture) for name, picture in summary.pictures.items()},
        sounds={name: file.getvalue() for name, file in sounds.items()},
        config=config_text,
    )
