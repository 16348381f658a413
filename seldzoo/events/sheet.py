"""Delimited text as people save it: any common separator, titles, comments and empty rows."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NoReturn

import numpy as np
from pydantic_core import from_json

from seldzoo.core.errors import UserError

SEPARATORS = ";\t|, "
MAX_TITLE_LINES = 30
TIMECODE = re.compile(r"\d+:\d+:\d+[:;]\d+")
UNKNOWN_CELLS = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "?"})


@dataclass
class Sheet:
    """The cells of a file, with what an error needs to point at them."""

    path: str
    header: list[str]
    cells: np.ndarray  # (row, column), as floats if all are plain numbers and else as text
    lines: "np.ndarray | list[int]"
    separator: str = ","

    def rows(self, chosen: np.ndarray) -> "Sheet":
        return replace(self, cells=self.cells[chosen], lines=np.asarray(self.lines)[chosen])

    def fail(self, row: int, problem: str) -> NoReturn:
        raise UserError(f"{self.path}, line {self.lines[row]}: {problem}")

    def require(self, valid: np.ndarray, problem: Callable[[int], str]) -> None:
        if not valid.all():
            row = int(np.argmin(valid))
            self.fail(row, problem(row))

    def text(self, column: int) -> np.ndarray:
        cells = self.cells[:, column]
        return np.char.mod("%g", cells) if cells.dtype.kind == "f" else cells

    def holds_numbers(self, column: int) -> bool:
        cells = {cell.lower() for cell in self.text(column).tolist()} - UNKNOWN_CELLS
        return bool(np.isfinite([*map(to_number, cells)]).all())

    def numbers(self, column: int, name: str, required: bool = True) -> np.ndarray:
        """A column as floats, with NaN for empty cells unless it is `required`."""
        cells = self.cells[:, column]
        if cells.dtype.kind == "f":
            return cells
        values = np.array([to_number(cell) for cell in cells.tolist()], float)
        for row in np.flatnonzero(~np.isfinite(values)):
            if required or cells[row].lower() not in UNKNOWN_CELLS:
                way_out = "It must be a number."
                if TIMECODE.fullmatch(cells[row]):
                    way_out = "The frame rate of a timecode is unknown. Export times in seconds."
                self.fail(int(row), f"{name} is {str(cells[row])!r}. {way_out}")
        return values


def to_number(cell: str) -> float:
    """A cell's value, or NaN. Decimal commas and `m:ss` times are understood."""
    if cell.count(":") > 2:
        return np.nan
    try:
        *larger, last = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").split(":")
        return float(last.rstrip("°")) + sum(
            int(part) * 60**place for place, part in enumerate(reversed(larger), 1)
        )
    except ValueError:
        return np.nan


def parse_sheet(path: str, text: str, is_header: Callable[[list[str]], bool]) -> Sheet:
    """Split `text` into cells, from the header that `is_header` knows or the first data row."""
    lines = text.rstrip().splitlines()
    if lines and _numbers_columns(lines[0]):  # as pandas does, perhaps with its index
        has_index = not lines[0][0].isdigit()
        lines = ["", *(line.split(lines[0][0], 1)[-1] if has_index else line for line in lines[1:])]
    return _parse_plain(path, lines, is_header) or _parse_any(path, lines, is_header)


def _numbers_columns(line: str) -> bool:
    cells = re.split(f"[{SEPARATORS}]", line.strip(" ").lstrip(SEPARATORS))
    return len(cells) >= 4 and cells == [str(number) for number in range(len(cells))]


def _parse_plain(path: str, lines: list[str], is_header: Callable[..., bool]) -> Sheet | None:
    """Machine-written numbers, which a JSON parser reads faster than NumPy."""
    header = lines[0].split(",") if lines and lines[0][:1].isalpha() else []
    body = lines[bool(header) :]
    if not body or (header and not is_header(header)):
        return None
    width = len(header or body[0].split(","))
    if set(map(str.count, body, repeat(","))) != {width - 1}:
        return None
    try:
        cells = np.fromiter(from_json(f"[{','.join(body)}]"), float).reshape(len(body), width)
    except (OverflowError, TypeError, ValueError):
        return None
    if not np.isfinite(cells.sum()):
        return None
    return Sheet(path, header, cells, np.arange(len(body)) + 1 + bool(header))


def _split(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """The line number and the cells of each row that holds something."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows = []
    for cells in reader:
        cells = [cell.strip().strip("\ufeff\x1a") for cell in cells]
        if any(cells) and not cells[0].startswith(("# ", "##", "```")) and cells[0] != "#":
            rows.append((reader.line_num, cells))
    return rows


def _is_data(cells: list[str]) -> bool:
    return sum(np.isfinite(to_number(cell)) for cell in cells) >= 3


def _parse_any(path: str, lines: list[str], is_header: Callable[[list[str]], bool]) -> Sheet:
    try:
        starts = [
            (number, rank, separator)
            for rank, separator in enumerate(SEPARATORS)
            for number, cells in _split(lines[:MAX_TITLE_LINES], separator)
            if is_header(cells) or (_is_data(cells) and (separator != " " or cells[0].isdecimal()))
        ]
        first_line, _, separator = min(starts, default=(0, 0, ","))
        rows = _split(lines, separator)
    except csv.Error as error:
        raise UserError(f"{path}: {error}. Save it as CSV.") from None
    titles = [row for row in rows if row[0] < first_line]
    rows = rows[len(titles) :]
    if not rows:
        return Sheet(path, [], np.empty((0, 0)), [])
    if not starts:
        raise UserError(
            f"{path}, line {rows[0][0]}: expected a header with start, end and label, "
            "or the numbers of a DCASE label file."
        )
    header: list[str] = []
    if is_header(rows[0][1]):
        header, rows = rows[0][1], [row for row in rows if row[1] != rows[0][1]]
    elif broken := [row for row in titles if np.isfinite(to_number(row[1][0]))]:
        rows = broken + rows  # not titles but malformed rows, which will be pointed at
    elif titles and sum(map(bool, titles[-1][1])) >= 3:
        if any(re.match(r"-?\d", cell) for cell in titles[-1][1]):
            rows.insert(0, titles[-1])
        else:
            header = titles[-1][1]
    return replace(_rectangular(path, header, rows), separator=separator)


def _rectangular(path: str, header: list[str], rows: list[tuple[int, list[str]]]) -> Sheet:
    def filled(cells: list[str]) -> int:
        return max(index for index, cell in enumerate(cells) if cell) + 1

    width = filled(header or rows[0][1])
    for number, cells in rows:
        if filled(cells) > width or (not header and filled(cells) < width):
            raise UserError(
                f"{path}, line {number}: this row has {filled(cells)} columns, where "
                f"{'the header' if header else 'the first'} has {width}. Mend or remove it."
            )
    table = np.array([(cells + [""] * width)[:width] for _, cells in rows], str).reshape(-1, width)
    # A spreadsheet's table need not start in its first column.
    margin = 0 if header else int(np.argmax((table != "").any(0)))
    return Sheet(path, header[:width], table[:, margin:], [number for number, _ in rows])
