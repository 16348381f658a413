import hashlib
import io
import json
import random
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from seldzoo.cli import main
from seldzoo.downloads import weights
from seldzoo.downloads.releases import RELEASES, Archive, Release

AUDIO = random.Random(0).randbytes(400_000)


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/records/7/files/").removesuffix("?download=1")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.ranges else 0
        self.server.requests.append((name, start))
        body = self.server.files[name][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.breaks.pop(name, None)])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    spanned = b"PK\x07\x08" + zipped("foa_dev/a.wav", AUDIO)
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files = {
        "foa_dev.z01": spanned[:300_000],
        "foa_dev.zip": spanned[300_000:],
        "metadata.zip": zipped("metadata/a.csv", "1"),
    }
    server.requests, server.breaks, server.ranges = [], {}, True
    parts = tuple(
        (name, hashlib.md5(server.files[name]).hexdigest())
        for name in ("foa_dev.z01", "foa_dev.zip")
    )
    monkeypatch.setitem(
        RELEASES,
        "mini",
        Release("CC BY-NC 4.0", (Archive(7, (("metadata.zip", ""),)), Archive(7, parts))),
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.download = lambda: main(
        ["download", "mini", "data", "--server", f"http://127.0.0.1:{server.server_port}"]
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()


def test_a_spanned_archive_is_unpacked_once_and_its_licence_shown(server, capsys):
    assert server.download() == server.download() == 0
    assert Path("data/foa_dev/a.wav").read_bytes() == AUDIO
    assert len(server.requests) == 3
    assert "CC BY-NC 4.0" in capsys.readouterr().out


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_transfer_resumes(server, ranges):
    server.breaks["foa_dev.z01"], server.ranges = 200_000, ranges
    assert (server.download(), server.download()) == (2, 0)
    assert Path("data/foa_dev/a.wav").read_bytes() == AUDIO
    assert (server.requests[-2][1] > 100_000) == ranges


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("foa_dev.zip", b"other", "checksum is wrong"),
        ("metadata.zip", zipped("metadata/a.csv", "1" * 99)[:50], "damaged"),
        ("metadata.zip", zipped("../escaped.csv", "1"), "outside the folder"),
    ],
    ids=["checksum", "truncated", "path"],
)
def test_a_wrong_archive_is_refused(server, capsys, name, content, message):
    server.files[name] = content
    assert server.download() == 2
    assert message in capsys.readouterr().err
    assert not [*Path().glob("data/foa_dev/*"), *Path().glob("escaped.csv")]


def test_a_record_is_listed_and_an_edited_file_is_not_replaced(server, monkeypatch, capsys):
    listed = [
        {"key": name, "checksum": f"md5:{hashlib.md5(content).hexdigest()}"}
        for name, content in server.files.items()
    ]
    server.files["/api/records/7"] = json.dumps({"files": listed[::-1]}).encode()
    monkeypatch.setitem(RELEASES, "mini", Release("MIT", listed_in=7))
    Path("data/metadata").mkdir(parents=True)
    Path("data/metadata/a.csv").write_text("edited")
    assert server.download() == 2
    assert "a.csv: it differs" in capsys.readouterr().err
    assert Path("data/metadata/a.csv").read_text() == "edited"
    assert Path("data/foa_dev/a.wav").read_bytes() == AUDIO


def test_yamnet_is_kept_only_if_it_has_its_size_and_replaces_nothing(server, capsys):
    line = f"download yamnet here --server http://127.0.0.1:{server.server_port}".split()
    server.files[f"/{weights.YAMNET}"] = b"<html>Please log in</html>"
    assert main(line) == 2 and not any(Path("here").iterdir())
    server.files[f"/{weights.YAMNET}"] = content = bytes(weights.YAMNET_BYTES)
    assert main(line) == 0 and Path("here/yamnet.tflite").read_bytes() == content
    Path("here/yamnet.tflite").write_text("mine")
    assert main(line) == 2 and Path("here/yamnet.tflite").read_text() == "mine"
    assert "--overwrite" in capsys.readouterr().err
