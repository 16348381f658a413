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
from common import measured, print_header, print_row, seconds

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


def python_rows():
    """The same jobs in this process, where nothing has to start."""
    import seldzoo

    def stream(model, minutes):
        live = seldzoo.Stream(model, 16000, "foa")
        for block in soundfile.blocks("6.wav", 1600, frames=int(minutes * 960_000)):
            live.push(block.T)

    def fit(size):
        seldzoo.fit("swift", {"root": f"scenes{size}"}, trainer={"max_epochs": 1}, report=False)

    graphs, module = (seldzoo.load("any-array", runtime=each) for each in ("onnx", "torch"))
    events = {size: seldzoo.read_events(f"long/{size}.csv") for size in (6, 60)}
    jobs = {
        "`predict`, ONNX Runtime": lambda size: graphs.predict(f"{size}.wav", array="foa"),
        "`predict`, torch": lambda size: module.predict(f"{size}.wav", array="foa"),
        "`separate`": lambda size: seldzoo.separate(
            f"{size}.wav", events[size], None, "foa", f"own{size}"
        ),
        "`score`": lambda size: seldzoo.score(f"scenes{size}", f"found{size}"),
        "`fit`, one epoch of `swift`": fit,
        "`Stream`, a tenth of that": lambda size: stream(graphs, size / 10),
    }
    os.environ["SELDZOO_CACHE"] = "cache"
    print_header("In Python", "6 minutes", "60 minutes")
    for name, job in jobs.items():
        print_row(name, *(f"{seconds(lambda: job(size), 1):.1f} s" for size in (6, 60)))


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
    for minutes in (0.6, 6):
        soundfile.read("6.wav", int(minutes * 960_000), dtype="int16")[0].tofile(f"{minutes}.pcm")
    row("`stream`", (0.6, 6), "stream --array foa --rate 16000", lambda size: f"{size}.pcm")
    row(
        "`predict --report`, one file",
        (6, 60),
        "predict {size}.wav --array foa --report --out page",
    )
    row(
        "`predict --separate`, one file",
        (6, 60),
        "predict {size}.wav --array foa --separate --out parts",
    )
    row("`compare`, two runs", (6, 60), "compare run{size} runs/swift-crossval-1/fold0")
    row("`compare`, two arrays", (1, 10), "compare foa respeaker-hat --minutes {size}")
    for minutes in (0.6, 6):
        measured(f"simulate --array uma-8 --minutes {minutes} --out takes{minutes}")
    row("`calibrate`", (0.6, 6), "calibrate takes{size} --array uma-8 --out {size}.yaml")
    export = "export --checkpoint any-array --array {size} --out model.onnx --overwrite"
    row("`export`", ("stereo", "em32"), export)
    row("`export --int8`", ("stereo", "em32"), f"{export} --int8")
    for path in weights:
        line = f"import {path} --array foa --statistics-from scenes{{size}} --out imported{{size}}"
        row("`import`", (6, 60), line)
    line = f"download tut2018-ansyn fetched{{size}} {mirror((6, 60))}"
    row("`download`, from this machine", (6, 60), line)
    row("`check`", ("seldzoo",), "check {size}")
    row("`cache`", ("",), "cache")
    row("`list`", ("models", ""), "list {size}")
    python_rows()
