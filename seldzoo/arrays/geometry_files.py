"""The microphone positions in other programs' files, as the contents of an array file."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from seldzoo.core.errors import UserError
from seldzoo.io.files import read_text


def read_acoular(path: Path) -> dict[str, Any]:
    try:
        points = ElementTree.fromstring(read_text(path)).iter("pos")
        return {"microphones": [[float(each.attrib[axis]) for axis in "xyz"] for each in points]}
    except (ElementTree.ParseError, KeyError, ValueError):
        raise UserError(
            f'{path}: this is no Acoular geometry. Give each microphone as <pos x="" y="" z=""/>.'
        ) from None


def read_odas(path: Path) -> dict[str, Any]:
    text = re.sub(r"(?s:/\*.*?\*/)|(#|//).*", "", read_text(path))

    def lists(name: str) -> list[list[float]]:
        found = re.findall(rf"\b{name}\s*[=:]\s*[(\[]([^)\]]*)", text)
        return [[float(number) for number in each.split(",")] for each in found]

    try:
        tree: dict[str, Any] = {"microphones": lists("mu")}
        for numbers in lists("map")[:1]:
            tree["channels"] = [int(number) - 1 for number in numbers]  # ODAS counts from 1
    except ValueError:
        tree = {"microphones": []}
    if not tree["microphones"]:
        raise UserError(
            f"{path}: this is no ODAS configuration with `mu = (x, y, z)` for its mics."
        )
    return tree


READERS = {".xml": read_acoular, ".cfg": read_odas}
