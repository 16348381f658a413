"""What `any-array` costs on a device. It needs nothing but a clone.

python benchmarks/device.py [--takes DIR]    recordings of four microphones, with an array.yaml
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from common import command, measured, print_header, print_row, seconds

import seldzoo

RATE = 16000


def cpu_seconds(line, stdin):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_mb = measured(line, stdin)[1]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak_mb


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--takes", type=lambda text: Path(text).resolve())
takes = parser.parse_args().takes
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    if not takes:
        scene = "--scene.max_sources 1 --scene.speech_share 1"
        command(f"simulate --array respeaker-hat --minutes 2 {scene} --out {(takes := Path('in'))}")
    paths = sorted(each for each in takes.rglob("*") if each.suffix in (".wav", ".flac"))
    audio = np.concatenate([soundfile.read(each, dtype="int16")[0] for each in paths])
    array = f"--array {takes}/array.yaml"

    soundfile.write("short.wav", audio[: 5 * RATE], RATE)
    torch_s = seconds(lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True), 5)
    taken_s, peak_mb = min(measured(f"predict short.wav {array}") for _ in range(5))
    print_header("`predict` on 5 s", "`import torch`", "Ratio", "Peak memory")
    print_row(f"{taken_s:.2f} s", f"{torch_s:.2f} s", taken_s / torch_s, f"{peak_mb} MB")

    model, take = seldzoo.load("any-array", runtime="onnx"), audio.T
    stream = seldzoo.Stream(model, RATE, takes / "array.yaml", latency_s=0.3)
    streamed = seldzoo.Events.concatenate([stream.push(take), stream.close()])
    whole = model.predict(take, RATE, takes / "array.yaml")
    print_header("The stream's F against `predict`'s own answer")
    print_row(seldzoo.score(whole, streamed, average="micro")["f_score"])

    print_header("`stream --latency 0.3`, start included", "Share of one core", "Peak memory")
    for minutes, flags in ((6, ""), (60, ""), (6, "--separate --out tracks")):
        np.resize(audio, (60 * minutes * RATE, audio.shape[1])).tofile("in.pcm")
        taken_s, peak_mb = cpu_seconds(
            f"stream {array} --rate {RATE} --latency 0.3 {flags}", "in.pcm"
        )
        title = f"{minutes} minutes" + ", with `--separate`" * bool(flags)
        print_row(title, taken_s / 60 / minutes, f"{peak_mb} MB")
