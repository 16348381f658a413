"""`report.html`: one file that needs no network."""

import base64
import io
from html import escape
from pathlib import Path

import soundfile

from seldzoo.io.files import write_text
from seldzoo.reports.plots import to_png
from seldzoo.reports.summary import LISTENING_RATE, Summary
from seldzoo.reports.tables import Grid

STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 1000px; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.1em; margin-top: 2em }
img { max-width: 100%; display: block } audio { width: 100% }
table { border-collapse: collapse } th { border-bottom: 1px solid #999 }
td, th { padding: .2em .7em; text-align: right } td:first-child, th:first-child { text-align: left }
tr:nth-child(even) { background: #f4f4f4 } pre { white-space: pre-wrap; overflow-wrap: anywhere }
"""


def _table(grid: Grid) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row(cells, "td") for cells in grid.rows)
    notes = "".join(f"<p>{escape(note)}</p>" for note in grid.notes)
    return f"<h2>{escape(grid.title)}</h2><table>{row(grid.header, 'th')}{body}</table>{notes}"


def _inline(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def write_page(path: Path, title: str, summary: Summary, config_text: str) -> None:
    parts = [*map(_table, summary.grids)]
    for name, picture in summary.pictures.items():
        source = _inline("image/png", to_png(picture))
        parts.append(f'<h2>{escape(name)}</h2><img alt="{escape(name)}" src="{source}">')
        if name in summary.sounds:
            sound = io.BytesIO()
            soundfile.write(sound, summary.sounds[name], LISTENING_RATE, format="FLAC")
            parts.append(
                f'<audio controls src="{_inline("audio/flac", sound.getvalue())}"></audio>'
            )
    parts.append(f"<h2>Configuration</h2><pre>{escape(config_text)}</pre>")
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
    write_text(path, "\n".join([head, f"<style>{STYLE}</style><h1>{escape(title)}</h1>", *parts]))
