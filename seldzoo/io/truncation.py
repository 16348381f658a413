"""Whether an audio file was cut short. libsndfile reads most such files without complaint."""

import re
from pathlib import Path

LARGEST_HEADER = 2**14
LARGEST_OGG_PAGE = 65307


def is_truncated(path: Path, format: str, frames: int, log: str) -> bool:
    """From what `soundfile.info` says of the file, its `extra_info` being the log."""
    if format == "OGG":
        return not _ends_with_last_page(path)
    if not frames:  # a recorder that crashes leaves the sizes in its header at zero
        return path.stat().st_size > LARGEST_HEADER
    if _has_audio_past_its_end(path, frames, log):
        return True
    sizes = re.findall(r"(?:data|RIFF|riff|Riff size|SSND) : (\d+) \(should be (\d+)\)", log)
    return any(int(real) + 8 < int(said) and not _is_unknown(int(said)) for said, real in sizes)


def _has_audio_past_its_end(path: Path, frames: int, log: str) -> bool:
    """A WAV header falls behind at a power cut, and cannot count beyond 4 GiB."""
    if not (sizes := re.search(r"RIFF : (\d+).*Block Align +: (\d+)", log, re.DOTALL)):
        return False
    end = max(int(sizes[1]) + 8, frames * int(sizes[2]))
    with path.open("rb") as file:
        file.seek(end)
        rest = file.read(LARGEST_HEADER)
    is_tag = re.match(rb"\0?(ID3|id3|APETAGEX|LIST|iXML)", rest)
    return len(rest) == LARGEST_HEADER and any(rest) and not is_tag


def _is_unknown(size: int) -> bool:
    """Recorders that write to a pipe cannot go back, and claim the largest size instead."""
    return min(abs(size - 2**31), abs(size - 2**32)) <= 2**16


def _ends_with_last_page(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - LARGEST_OGG_PAGE))
        page = b"".join(file.read().rpartition(b"OggS\0")[1:])
    # RFC 3533: byte 5 has the end-of-stream flag, and byte 26 counts the segments' lengths.
    if len(page) < 27 or not page[5] & 4:
        return False
    return len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])
