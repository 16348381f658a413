"""Finding, reading and safely writing files."""

import hashlib
import json
import os
import re
import unicodedata
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from seldzoo.core import limits
from seldzoo.core.errors import UserError

PathLike = str | os.PathLike[str]
AUDIO_SUFFIXES = frozenset(
    ".wav .bwf .rf64 .w64 .amb .aif .aiff .aifc .caf .flac .ogg .oga .opus .mp3 .m4a .aac".split()  # noqa: SIM905
)
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv"})


def find(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """The files with these suffixes anywhere under `folder`, sorted, less hidden ones."""
    if not folder.is_dir():
        raise UserError(f"{folder}: there is no such folder. Check the path.")
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [
            Path(parent, name)
            for name in sorted(names)
            if not name.startswith(".")
            and (suffixes is None or os.path.splitext(name)[1].lower() in suffixes)
        ]
    return found


def name_of(path: Path) -> str:
    """The stem, without the differences in case and accents that some file systems ignore."""
    stem = re.sub(r"\.Table\.\d+\.selections$", "", path.stem)  # as Raven names its tables
    return unicodedata.normalize("NFC", stem).casefold()


def by_name(paths: Iterable[Path]) -> defaultdict[str, list[Path]]:
    namesakes = defaultdict(list)
    for path in paths:
        namesakes[name_of(path)].append(path)
    return namesakes


def read_text(path: PathLike) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise UserError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Check the path.") from None


class _PlainLoader(yaml.SafeLoader):
    """Refuses repeated keys, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        @cache
        def size(node: yaml.Node) -> int:
            if isinstance(node, yaml.MappingNode):
                return sum(size(key) + size(value) for key, value in node.value) + 1
            return sum(map(size, node.value)) + 1 if isinstance(node, yaml.SequenceNode) else 1

        if size(node) > limits.YAML_VALUES:  # aliases let a few lines stand for billions
            raise yaml.YAMLError(f"it holds over {limits.YAML_VALUES:,} values")
        return super().construct_document(node)


def read_yaml(path: PathLike) -> dict[str, Any]:
    """The `key: value` mapping in a YAML file. No tag in it can run code."""
    try:
        # Text pasted from a web page has no-break spaces.
        content = yaml.load(read_text(path).expandtabs(2).replace("\xa0", " "), _PlainLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", error)
        raise UserError(f"{place}: {problem}. Mend the YAML there.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path}: expected YAML lines of the form `key: value`.")
    return content


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once the block ends well."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    partial = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield partial
        with partial.open("rb+") as file:  # or a power cut could leave the name on an empty file
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(target)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def digest(*values: object) -> str:
    """A short key for JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_digest(path: PathLike) -> str:
    """A short key for a file's bytes."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def source_digest(*folders: Path) -> str:
    """A key for the code in `folders`, so that a cache never outlives the code that filled it."""
    return digest([file_digest(path) for folder in folders for path in sorted(folder.glob("*.py"))])
