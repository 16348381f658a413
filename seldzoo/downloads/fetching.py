"""Fetching, verifying and unpacking a public dataset. Every step can be resumed."""

import filecmp
import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from seldzoo.core.errors import UserError, import_extra
from seldzoo.core.progress import log, track
from seldzoo.downloads.releases import Archive, Release
from seldzoo.io.files import atomic

ZENODO = "https://zenodo.org"
BLOCK = 2**20
SPANNED_MARKS = (b"PK\x07\x08", b"PK00")


def download(
    release: Release,
    folder: Path,
    only: Sequence[str] = (),
    server: str = ZENODO,
    overwrite: bool = False,
) -> None:
    """Unpack the release in `folder`; with `only`, its labels and the archives named like those."""
    archives = _listed(server, release.listed_in) if release.listed_in else release.archives
    chosen = [each for each in archives if any(word in each.name for word in only or [""])]
    if not chosen:
        names = ", ".join(each.name for each in archives)
        raise UserError(f"No archive is named like {', '.join(only)}. There are: {names}.")
    records = sorted({f"{ZENODO}/records/{each.record}" for each in chosen})
    print(
        f"Licence: {release.licence}. The full terms and credits: {' '.join(records)}", flush=True
    )
    for archive in archives:
        store = folder / ".archives" / str(archive.record)
        done = store / f"{archive.name}.unpacked"
        if done.exists() or not (archive in chosen or archive.name.startswith("metadata")):
            continue
        files = f"{server.rstrip('/')}/records/{archive.record}/files"
        parts = [
            fetch(f"{files}/{name}?download=1", store / name, md5) for name, md5 in archive.parts
        ]
        _unpack(parts, folder, overwrite)
        done.touch()
        for part in parts:
            part.unlink()


def _listed(server: str, record: int) -> tuple[Archive, ...]:
    """The zip files of a record, each with the parts that it spans."""
    httpx = import_extra("httpx", "download")
    url = f"{server.rstrip('/')}/api/records/{record}"
    try:
        files = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().json()["files"]
        sums = {each["key"]: each["checksum"].removeprefix("md5:") for each in files}
    except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{url}: it gave no list of files ({cause}). Try again later.") from None
    parts: dict[str, list[tuple[str, str]]] = {}
    for name in sorted(sums):  # `.z01` comes before `.zip`
        if found := re.fullmatch(r"(\w[\w .-]*)\.z(ip|\d\d)", name):
            parts.setdefault(found[1], []).append((name, sums[name]))
    return tuple(Archive(record, tuple(each)) for each in parts.values())


def fetch(url: str, path: Path, md5: str = "") -> Path:
    if path.exists():
        return path
    httpx = import_extra("httpx", "download")
    name = path.name
    partial = path.with_name(f"{name}.part")
    partial.parent.mkdir(parents=True, exist_ok=True)
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as reply:
            if reply.status_code != httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                reply.raise_for_status()
                blocks = int(reply.headers.get("Content-Length", 0)) // 2**16
                is_resumed = reply.status_code == httpx.codes.PARTIAL_CONTENT
                with partial.open("ab" if is_resumed else "wb") as file:
                    file.writelines(track(reply.iter_bytes(2**16), f"Fetching {name}", blocks))
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{url}: {cause}. Run the command again to resume.") from None
    with partial.open("rb") as file:
        is_right = not md5 or hashlib.file_digest(file, "md5").hexdigest() == md5
    if not is_right:
        partial.unlink()
        raise UserError(f"{name}: its checksum is wrong, so it was removed. Run the command again.")
    return partial.replace(path)


def _joined(parts: list[Path]) -> Iterator[bytes]:
    """A spanned archive is an ordinary one cut into parts, with a mark in front."""
    for part in parts:
        with part.open("rb") as file:
            if part != parts[0] or file.read(4) not in SPANNED_MARKS:
                file.seek(0)
            yield from iter(lambda: file.read(BLOCK), b"")


def _unpack(parts: list[Path], folder: Path, overwrite: bool) -> None:
    """Members are read in sequence, and each is checked against its CRC."""
    unzip = import_extra("stream_unzip", "download")
    log.info("Unpacking %s", parts[-1].name)
    try:
        for raw_name, _, blocks in unzip.stream_unzip(_joined(parts)):
            name = raw_name.decode(errors="replace").replace("\\", "/")
            target = folder / PurePosixPath(name)
            if not target.resolve().is_relative_to(folder.resolve()):
                raise UserError(f"{parts[-1]}: its member {name} lies outside the folder.")
            if name.endswith("/"):
                list(blocks)
                continue
            with atomic(target) as partial:
                with partial.open("wb") as file:
                    file.writelines(blocks)
                if target.exists() and not (overwrite or filecmp.cmp(partial, target, False)):
                    raise UserError(
                        f"{target}: it differs from the archive's. Move it, or add --overwrite."
                    )
    except unzip.UnzipError as error:
        for part in parts:
            part.unlink()
        raise UserError(
            f"{parts[-1].name}: it is damaged ({type(error).__name__}), so it was removed. "
            "Run the command again."
        ) from None
