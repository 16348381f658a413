"""Folders of recordings: their splits, by name or by lot, and their array and class files."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from seldzoo.io.files import read_text

ARRAY_FILE = "array.yaml"
CLASSES_FILE = "classes.txt"
SPLITS = ("train", "val", "test")
FOLDER_NAMES = {
    **{split: split for split in SPLITS},
    **{"training": "train", "valid": "val", "validation": "val", "testing": "test"},
}
DCASE_FOLDER = r"dev-(train|val|test)(-.*)?"
HELD_OUT_SHARE = 0.15


def split_of(relative: Path) -> str | None:
    """The split that a file's folders name, if any."""
    named = (
        FOLDER_NAMES.get(re.sub(DCASE_FOLDER, r"\1", p.lower())) for p in relative.parent.parts
    )
    return next(filter(None, named), None)


def shuffled(names: Sequence[str]) -> list[int]:
    """Indices in an order that looks random, and that depends on nothing but the names."""
    return sorted(range(len(names)), key=lambda at: hashlib.sha256(names[at].encode()).digest())


def fill_splits(
    names: Sequence[str], given: Sequence[str | None], missing: Sequence[str]
) -> list[str]:
    """Each item's split, with `missing` ones drawn from training, which keeps at least one."""
    splits = [split or "train" for split in given]
    spare = [at for at in shuffled(names) if splits[at] == "train"]
    share = max(1, round(HELD_OUT_SHARE * len(spare)))
    for split in sorted(missing):
        for _ in range(min(share, len(spare) - 1)):
            splits[spare.pop()] = split
    return splits


def file_near(path: Path, name: str) -> Path | None:
    """The file `name` of the recordings folder that `path` is, is in, or is a split of."""
    folder = path if path.is_dir() else path.parent
    places = [folder, folder.parent][: 1 + (folder.name.lower() in FOLDER_NAMES)]
    return next((each / name for each in places if (each / name).is_file()), None)


def listed_classes(path: Path) -> list[str] | None:
    """The classes in the `classes.txt` near `path`, one a line, in the order of their numbers."""
    if not (file := file_near(path, CLASSES_FILE)):
        return None
    return [line.strip() for line in read_text(file).splitlines() if line.strip()]
