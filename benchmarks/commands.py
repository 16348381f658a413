"""Each command on a small input and on a large one, as a new process with an empty cache.

python benchmarks/commands.py
"""

import os
import tempfile
from pathlib import Path

import soundfile
from common import measured, print_header, print_row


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
    export = "export --checkpoint any-array --array {size} --out model.onnx"
    row("`export`", ("stereo", "em32"), export)
    row("`check`", ("seldzoo",), "check {size}")
    row("`list`", ("models", ""), "list {size}")
