"""The default checkpoint on arrays that it has never heard, beside `srp-phat`.

python benchmarks/any_array.py scores ROOT[=ARRAY] ...   labelled folders; --stream adds that
python benchmarks/any_array.py talkers DIR               with array.yaml and directions.txt
python benchmarks/any_array.py point AUDIO=ARRAY ... --towards AZIMUTH ELEVATION
python benchmarks/any_array.py speed [--stream]
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from common import command, measured, print_header, print_row

import seldzoo
from seldzoo.core.geometry import angle_between, to_vectors, wrap
from seldzoo.io.audio_files import AudioFile

NEAR_DEG, FEWEST_FRAMES = 10, 5


def streamed(model, path, array):
    audio = AudioFile(path)
    stream = seldzoo.Stream(model, audio.sample_rate, array)
    return seldzoo.Events.concatenate([stream.push(audio.read()), stream.close()])


def scores(arguments):
    model = seldzoo.load(arguments.checkpoint)
    names = (
        "F",
        "F without `other`",
        "F streamed",
        "DOA error",
        "Relative distance error",
        "`srp-phat`'s DOA error",
    )
    print_header("Folder", *names)
    for source in arguments.sources:
        root, _, array = source.partition("=")
        array = array or f"{root}/array.yaml"
        ours, theirs = (
            command(f"test --checkpoint {name} --json --data.root {root}/test --data.array {array}")
            for name in (arguments.checkpoint, "srp-phat")
        )
        paths = sorted(Path(root, "test").glob("*.wav"))
        references = [seldzoo.read_events(path.with_suffix(".csv")) for path in paths]
        live = {"f_score": ""}
        if arguments.stream:
            live = seldzoo.score(
                references, [streamed(model, p, array) for p in paths], array=array
            )
        named = [each["f_score"] for name, each in ours["classes"].items() if name != "other"]
        errors = ours["doa_error"], ours["relative_distance_error"], theirs["doa_error"]
        print_row(Path(root).name, ours["f_score"], np.mean(named), live["f_score"], *errors)


def talkers(arguments):
    folder, azimuths = Path(arguments.sources[0]), defaultdict(list)
    with open(folder / "directions.txt") as file:
        for row in csv.DictReader(file):
            azimuths[row["file"]].append(float(row["azimuth"]))
    print_header("Model", "Talkers found", "Detections elsewhere")
    for name in (arguments.checkpoint, "srp-phat"):
        model, found, is_near = seldzoo.load(name), [], []
        for take, truth in azimuths.items():
            events = model.predict(folder / take, array=folder / "array.yaml")
            near = np.abs(wrap(events.azimuth[:, None] - truth)) <= NEAR_DEG
            found += [len(set(events.start[each])) >= FEWEST_FRAMES for each in near.T]
            is_near += near.any(1).tolist()
        print_row(name, f"{sum(found)} of {len(found)}", f"{1 - np.mean(is_near):.1%}")


def point(arguments):
    model = seldzoo.load(arguments.checkpoint)
    print_header("Array", "Frames", "Labels", "Largest error, degrees")
    for source in arguments.sources:
        path, _, array = source.partition("=")
        events = model.predict(path, array=array)
        errors = angle_between(events.vectors, to_vectors(*arguments.towards))
        labels = ", ".join(sorted(set(events.label)))
        print_row(array, len(events), labels, errors.max() if len(errors) else "none found")


def speed(arguments):
    with tempfile.TemporaryDirectory() as work:
        command(f"simulate --array foa --minutes 5 --sample-rate 48000 --out {work}/scenes")
        paths = sorted(Path(work).glob("scenes/*/*.wav"))
        scenes = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in paths])
        print_header("48 kHz FOA", "Seconds", "Times real time", "Peak memory, MB")
        for minutes in (10, 120):
            with soundfile.SoundFile(f"{work}/long.wav", "w", 48000, 4, format="RF64") as file:
                for _ in range(minutes // 5):
                    file.write(scenes)
            line = f"predict {work}/long.wav --array foa --checkpoint {arguments.checkpoint}"
            taken_s, peak_mb = measured(f"{line} --out {work}/out")
            print_row(
                f"`predict`, {minutes} minutes", taken_s, round(60 * minutes / taken_s), peak_mb
            )

        if not arguments.stream:
            return
        print_header("`stream` on one thread, start included", "Share of one core")
        for array, rate in (("foa", 48000), ("respeaker-usb", 16000), ("uma-8", 48000)):
            folder = Path(work, array)
            command(f"simulate --array {array} --minutes 2 --sample-rate {rate} --out {folder}")
            pcm = b"".join(soundfile.read(p, dtype="int16")[0] for p in folder.glob("*/*.wav"))
            line = f"stream --array {array} --rate {rate} --checkpoint {arguments.checkpoint}"
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "seldzoo", *line.split()],
                input=pcm,
                check=True,
                capture_output=True,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
            )
            print_row(f"`{array}` at {rate} Hz", (time.perf_counter() - started) / 120)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (scores, talkers, point, speed)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--stream", action="store_true")
    parser.add_argument("--towards", nargs=2, type=float)
    parser.add_argument("--checkpoint", default="any-array")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)
