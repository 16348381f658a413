"""Each command on a small input and on a large one, as a new process with an empty cache.

python benchmarks/commands.py
"""

import os
import tempfile
from pathlib import Path

import numpy as np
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
    np.asarray(soundfile.read(f"{minutes}.wav", dtype="int16")[0]).tofile(f"{minutes}.pcm")


with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    print_header("Command", "Minutes", "Takes", "Minutes", "Takes")
    row("`simulate`", (3, 10, 100), "simulate --array foa --minutes {size} --out scenes{size}")
    for minutes in (3, 10, 100):
        join_scenes(minutes)
    data = "--data.root scenes{size} --trainer.max_epochs 1 --model swift"
    row("`fit`, one epoch of `swift`", (3, 100), f"fit {data} --out run{{size}}")
    row("`crossval`, likewise", (3, 100), f"crossval {data}")
    row("`test`", (3, 100), "test --checkpoint any-array --data.root scenes{size} --data.fold 0")
    row("`predict`, 30 s files", (3, 100), "predict scenes{size} --array foa --out found{size}")
    row("`predict --plot`, one file", (3, 100), "predict {size}.wav --array foa --plot --out long")
    row("`score`", (3, 100), "score scenes{size} found{size}")
    row("`stream`", (3, 10), "stream --array foa --rate 16000", lambda size: f"{size}.pcm")
    export = "export --checkpoint any-array --array {size} --out model.onnx"
    row("`export`", ("stereo", "em32"), export)
    row("`check`", ("seldzoo",), "check {size}")
    row("`list`", ("models", ""), "list {size}")
