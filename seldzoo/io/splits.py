"""Folders of recordings: their splits, by name or by lot, and their array and class files."""

import hashlib
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from seldzoo.core.errors import UserError
from seldzoo.io.files import read_text

ARRAY_FILE = "array.yaml"
CLASSES_FILE = "classes.txt"
SPLITS = ("train", "val", "test")
SPLIT_WORDS = {
    "train": "train|training",
    "val": "val|valid|validation",
    "test": "test|tests|testing|eval|evaluation|holdout|held[-_ ]?out",
}
HELD_OUT_SHARE = 0.15
FOLDS = ("test", "val", "val", "train", "train", "train")  # from the tested one on
TRAIN_ONLY_FILE = "TRAIN_ONLY.txt"  # no other split is drawn from the folder that holds it
CLASS_HEADINGS = r"(class|label|event|categor[yi]|name)(e?s)?([ _]?(name|label|list)s?)?|.*:"


def split_named(folder: str) -> str | None:
    """The split that a folder's whole name stands for: `test`, `Test_set`, `dev-test-sony`."""
    for split, words in SPLIT_WORDS.items():
        if re.fullmatch(rf"({words})[-_ ]?(set|data|split)?|dev-({words})(-.*)?", folder.lower()):
            return split
    return None


def split_of(relative: Path) -> str | None:
    """The split that a file's folders name, or else have as a word: `foa_eval`, `test2`."""
    folders = relative.parent.parts
    hinted = (
        split
        for split in ("test", "val")
        if re.search(rf"(?<![a-z])({SPLIT_WORDS[split]})(?![a-z])", "/".join(folders).lower())
    )
    return next(itertools.chain(filter(None, map(split_named, folders)), hinted), None)


def shuffled(names: Sequence[str]) -> list[int]:
    """Indices in an order that looks random, and that depends on nothing but the names."""
    return sorted(range(len(names)), key=lambda at: hashlib.sha256(names[at].encode()).digest())


def fill_splits(
    keys: Sequence[str], given: Sequence[str | None], missing: Sequence[str]
) -> list[str]:
    """Each item's split, with `missing` ones drawn from training, which keeps at least one.

    The draw depends on the items' keys alone, and items with one key stay together.
    """
    splits = [split or "train" for split in given]
    trained = sorted({key for key, split in zip(keys, splits, strict=True) if split == "train"})
    spare = [trained[at] for at in shuffled(trained)]
    share, drawn = max(1, round(HELD_OUT_SHARE * len(spare))), {}
    for split in sorted(missing):
        for _ in range(min(share, len(spare) - 1)):
            drawn[spare.pop()] = split
    return [
        drawn.get(key, split) if split == "train" else split
        for key, split in zip(keys, splits, strict=True)
    ]


def fold_places(keys: Sequence[str], fold: int, kinds: Sequence[str] | None = None) -> list[str]:
    """Each item's split in this fold. Items with one key stay together, and each kind is spread."""
    kind_of = dict(zip(keys, kinds or [""] * len(keys), strict=True))
    distinct = sorted(kind_of)
    order = sorted((distinct[at] for at in shuffled(distinct)), key=kind_of.__getitem__)
    turns = {key: (turn - fold) % len(FOLDS) for turn, key in enumerate(order)}
    return [FOLDS[turns[key]] for key in keys]


def file_near(path: Path, name: str) -> Path | None:
    """The file `name` of the dataset that `path` is, is in, or is a split or the labels of."""
    folder = (path if path.is_dir() else path.parent).absolute()
    while not (folder / name).is_file():
        if not (split_named(folder.name) or re.fullmatch(r"metadata(_.*)?|labels", folder.name)):
            return None
        folder = folder.parent
    return folder / name


def listed_classes(path: Path) -> list[str] | None:
    """The classes in the `classes.txt` near `path`, one a line, in the order of their numbers."""
    if not (file := file_near(path, CLASSES_FILE)):
        return None
    lines = [line.strip(' \t,;"') for line in read_text(file).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    rows = [re.fullmatch(r"(\d+)[\s,;:=.]+(.+)|(.+?)\s*[\t,;:=]\s*(\d+)", line) for line in lines]
    is_numbered = len(lines) > 1 and all(rows[1:]) and (len(lines) > 2 or rows[0])
    if not is_numbered:
        return lines[1:] if lines and re.fullmatch(CLASS_HEADINGS, lines[0].lower()) else lines
    named = sorted((int(row[1] or row[4]), (row[2] or row[3]).strip('"')) for row in rows if row)
    if [number for number, _ in named] != list(range(len(named))):
        raise UserError(f"{file}: its classes are not numbered 0, 1, 2 and so on. Renumber them.")
    return [name for _, name in named]
