"""What the header of an uncompressed or Ogg file says, beside what the file really holds."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

LARGEST_OGG_PAGE = 65307
B_FORMAT_GUID = bytes.fromhex("2107d3118644c8c1ca000000")  # the end of an `.amb` file's subformat
# Zoom's track names, and its recording modes.
ZOOM_FORMATS = {
    rb"zTRK1=W\W+zTRK2=Y\W": "foa",
    rb"zTRK1=W\W+zTRK2=X\W": "foa-fuma",
    rb"zTRK1=FLU": "a-format",
    rb"Rec Mode=AmbiX": "foa",
    rb"Rec Mode=FuMa": "foa-fuma",
    rb"Rec Mode=Ambisonics A": "a-format",
}


@dataclass(frozen=True)
class _Container:
    """A file of chunks, each of which starts with its name and its size."""

    chunk_header: str
    first_chunk: int
    alignment: int
    audio_chunk: bytes = b"data"
    audio_offset: int = 0  # within its chunk
    sizes_include_header: bool = False


_WAV = _Container("<4sI", 12, 2)
CONTAINERS = {
    **dict.fromkeys([b"RIFF", b"RF64", b"BW64"], _WAV),
    b"RIFX": _Container(">4sI", 12, 2),
    b"riff": _Container("<4s12xQ", 40, 8, sizes_include_header=True),
    b"FORM": _Container(">4sI", 12, 2, b"SSND", 8),
    b"caff": _Container(">4sq", 8, 1, audio_offset=4),
}


@dataclass(frozen=True)
class Header:
    """What a header tells beyond the channels, the rate and the encoding.

    Attributes:
        is_truncated: The file ends before its audio does.
        unfinished_from: Where the audio starts, in bytes, if the header leaves some of it out.
        is_big_endian: Whether the container's numbers are.
        array: The ambisonic format, if the header names one.
    """

    is_truncated: bool = False
    unfinished_from: int | None = None
    is_big_endian: bool = False
    array: str | None = None


def read_header(path: Path) -> Header:
    size = path.stat().st_size
    with path.open("rb") as file:
        container = CONTAINERS.get(file.read(4))
        if container is None:
            return Header()
        chunks: dict[bytes, bytes] = {}
        for name, start, stated in _chunks(file, container, container.first_chunk):
            if name != container.audio_chunk:
                chunks[name] = file.read(min(max(stated, 0), 2**12))
                continue
            if b"ds64" in chunks:
                stated = int.from_bytes(chunks[b"ds64"][8:16], "little")
            is_cut = start + stated > size and not _is_placeholder(stated)
            end = start + stated + -stated % container.alignment
            later = _trailing_chunks(file, container, end, size) if stated >= 0 else None
            is_unfinished = not is_cut and (later is None or start + stated > size)
            return Header(
                is_cut,
                start + container.audio_offset if is_unfinished else None,
                container.chunk_header[0] == ">",
                _named_array(chunks | (later or {})),
            )
    return Header()


def _chunks(file: BinaryIO, container: _Container, at: int) -> Iterator[tuple[bytes, int, int]]:
    """The name, first byte and size of each chunk from byte `at`, with the file at that byte."""
    length = struct.calcsize(container.chunk_header)
    while file.seek(at) and len(header := file.read(length)) == length:
        name, size = struct.unpack(container.chunk_header, header)
        size -= length * container.sizes_include_header
        if not re.fullmatch(rb"[A-Za-z_][\w ]{3}", name):
            return
        yield name, at + length, size
        at += length + max(size, 0) + -size % container.alignment


def _trailing_chunks(
    file: BinaryIO, container: _Container, end: int, size: int
) -> dict[bytes, bytes] | None:
    """The chunks after the audio's stated `end`, or None if what lies there is more audio."""
    # Some programs leave out the byte that pads a chunk of odd size.
    for first in (end, end - 1):
        chunks = {
            name: file.read(min(length, 2**12))
            for name, start, length in _chunks(file, container, first)
            if 0 <= length <= size - start
        }
        if chunks:
            return chunks
    file.seek(end)
    if size - end < 8 or re.match(rb"\0?(ID3|TAG|APETAGEX)", file.read(9)):
        return {}
    file.seek(end)
    is_padding = not any(block.strip(b"\0") for block in iter(lambda: file.read(2**16), b""))
    return {} if is_padding else None


def _is_placeholder(size: int) -> bool:
    """A recorder that does not know the size yet claims about the largest."""
    return any(abs(size - largest) <= 2**16 for largest in (2**31, 2**32, 2**63, 2**64))


def _named_array(chunks: dict[bytes, bytes]) -> str | None:
    if B_FORMAT_GUID in chunks.get(b"fmt ", b""):
        return "foa-fuma"
    text = chunks.get(b"bext", b"") + chunks.get(b"iXML", b"")
    return next((name for sign, name in ZOOM_FORMATS.items() if re.search(sign, text)), None)


def ogg_fault(path: Path) -> str | None:
    """`truncated`, `chained` for recordings joined end to end, or None. See RFC 3533."""
    with path.open("rb") as file:
        first = file.read(27)
        file.seek(max(0, path.stat().st_size - 2 * LARGEST_OGG_PAGE))
        tail = file.read()
    if not first.startswith(b"OggS"):
        return None
    last = tail[tail.rfind(b"OggS\0") :]
    # Byte 5 has the end-of-stream flag, 14 to 17 the stream's number, and 26 counts the segments.
    if len(last) < 27 or not last[5] & 4 or len(last) < 27 + last[26] + sum(last[27:][: last[26]]):
        return "truncated"
    return "chained" if last[14:18] != first[14:18] else None
