"""Each command on a small input and on a large one, as a new process with an empty cache.

python benchmarks/commands.py [WEIGHTS]   the official baseline's FOA weights, to time `import`
"""

import os
import sys
import tempfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import soundfile
from common import measured, print_header, print_row

from seldzoo.downloads.releases import RELEASES


def row(name, sizes, line, stdin=lambda size: None):
    cells = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["SELDZOO_CACHE"] = cache
            taken_s, peak_mb = measured(line.format(size=size), stdin(size))
        cells += [size, f"{taken_s:.1f} s, {peak_mb} MB"]
    print_row(name, *cells)


def join_scenes(minutes):
    paths = sorted(Path(f"scenes{minutes}").glob("*/*.wav"))
    with soundfile.SoundFile(f"{minutes}.wav", "w", 16000, 4) as file:
        for path in paths:
            file.write(soundfile.read(path, dtype="int16")[0])


def mirror(sizes):
    """A local server with each size's scenes as an archive that has no fixed checksum."""
    archive = RELEASES["tut2018-ansyn"].archives[0]
    for minutes in sizes:
        path = Path(f"mirror/{minutes}/records/{archive.record}/files/{archive.parts[0][0]}")
        path.parent.mkdir(parents=True)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
            for scene in Path(f"scenes{minutes}").glob("*/*"):
                zipped.write(scene)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="mirror"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["no_proxy"] = "127.0.0.1"
    return f"--only {archive.name} --server http://127.0.0.1:{server.server_port}/{{size}}"


weights = [Path(each).resolve() for each in sys.argv[1:]]
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    print_header("Command", "Small", "Takes", "Large", "Takes")
    row("`simulate`", (6, 60), "simulate --array foa --minutes {size} --out scenes{size}")
    for minutes in (6, 60):
        join_scenes(minutes)
    data = "--data.root scenes{size} --trainer.max_epochs 1 --model swift"
    row("`fit`, one epoch of `swift`", (6, 60), f"fit {data} --out run{{size}}")
    row("`crossval`, likewise", (6, 60), f"crossval {data}")
    row("`test`", (6, 60), "test --checkpoint any-array --data.root scenes{size} --data.fold 0")
    row("`predict`, 30 s files", (6, 60), "predict scenes{size} --array foa --out found{size}")
    row("`predict --plot`, one file", (6, 60), "predict {size}.wav --array foa --plot --out long")
    row("`score`", (6, 60), "score scenes{size} found{size}")
    for minutes in (0.2, 2):
        soundfile.read("6.wav", int(minutes * 960_000), dtype="int16")[0].tofile(f"{minutes}.pcm")
    row("`stream`", (0.2, 2), "stream --array foa --rate 16000", lambda size: f"{size}.pcm")
    export = "export --checkpoint any-array --array {size} --out model.onnx --overwrite"
    row("`export`", ("stereo", "em32"), export)
    for path in weights:
        line = f"import {path} --array foa --statistics-from scenes{{size}} --out imported{{size}}"
        row("`import`", (6, 60), line)
    line = f"download tut2018-ansyn fetched{{size}} {mirror((6, 60))}"
    row("`download`, from this machine", (6, 60), line)
    row("`check`", ("seldzoo",), "check {size}")
    row("`list`", ("models", ""), "list {size}")
