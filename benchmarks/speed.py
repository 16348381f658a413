"""The speed table: seldzoo beside the official DCASE 2024 baseline, on simulated data.

python benchmarks/speed.py CHECKOUT [--jobs scoring features prediction training]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import torch
from common import command, print_header, print_row, seconds
from official import WEIGHTS, Official

import seldzoo
from seldzoo.cli import tune_process
from seldzoo.events.classes import STARSS
from seldzoo.io.audio_files import AudioFile

EPOCHS = 4


def compare(job, theirs, ours):
    print_row(job, theirs, ours, f"{theirs / ours:.1f}x")


def as_script(*words):
    script = Path(__file__).with_name("official.py")
    subprocess.run([sys.executable, script, *words], check=True, capture_output=True)


def write_labels(folder, files, length_s):
    """References with about 1.5 sources at once, and predictions that find most of them."""
    rng, count = np.random.default_rng(0), length_s // 2
    for index in range(files):
        start = rng.integers(0, 10 * length_s - 10, count) / 10
        end = np.minimum(start + rng.integers(10, 50, count) / 10, length_s)
        places = {
            "azimuth": rng.uniform(-180, 180, count),
            "elevation": rng.uniform(-40, 40, count),
            "distance": rng.uniform(1, 4, count),
        }
        events = seldzoo.Events(start, end, rng.integers(0, 13, count).astype(str), **places)
        events.write(folder / f"reference/all/{index}.csv", "track-polar-cm")
        guess = events.replace(azimuth=events.azimuth + rng.normal(0, 15, count))
        guess[rng.random(count) < 0.8].write(folder / f"predicted/{index}.csv", "2024-baseline")
    return folder / "reference", folder / "predicted"


def scoring(checkout, work, arguments):
    official = Official(checkout)
    for files in (8, 80):
        sides = write_labels(work / f"labels{files}", files, 60)
        theirs, ours = official.score(*sides), seldzoo.score(*sides, "2024")
        assert np.allclose(
            theirs[:3], [ours[key] for key in ("error_rate", "f_score", "doa_error")]
        )
        job = f"Score {files} one-minute files"
        compare(
            f"{job}, API",
            seconds(lambda: official.score(*sides), 2),
            seconds(lambda: seldzoo.score(*sides, "2024")),
        )
        compare(
            f"{job}, CLI",
            seconds(lambda: as_script(checkout, "score", *sides), 1),
            seconds(lambda: command("score --edition 2024", *sides)),
        )
    if arguments.intervals:
        theirs = seconds(lambda: official.score(*sides, intervals=True), 1)
        compare(
            f"{job} with intervals, API",
            theirs,
            seconds(lambda: seldzoo.score(*sides, "2024", intervals=True)),
        )
    sides = write_labels(work / "many", 30_000, 5)
    print_row(
        "Score 30,000 five-second files, CLI",
        "",
        seconds(lambda: command("score --edition 2024", *sides), 1),
        "",
    )


def simulate(work, array, minutes):
    """A dataset of one-minute scenes in the official layout, with the baseline's 13 outputs."""
    folder = work / f"{array}{minutes}"
    if not folder.exists():
        command(
            f"simulate --layout dcase --scene.duration_s 60 --minutes {minutes} --array {array}",
            "--out",
            folder,
        )
        (folder / "classes.txt").unlink()
    return folder


def clips(folder, lengths_s):
    """A wav of each length, made of the dataset's scenes."""
    scenes = np.concatenate(
        [soundfile.read(path, dtype="int16")[0] for path in sorted(folder.glob("*_dev/*/*.wav"))]
    )
    for length_s in lengths_s:
        soundfile.write(
            path := folder / f"{length_s}.wav", np.resize(scenes, (24000 * length_s, 4)), 24000
        )
        yield length_s, path


def features(checkout, work, _):
    for array, kind, name in (("foa", "foa", "intensity"), ("tetra", "mic", "gcc-phat")):
        official = Official(checkout, kind=kind)
        ours = seldzoo.registry.features.create(name, task=seldzoo.Task(STARSS, array))
        for length_s, wav in clips(simulate(work, array, 4), (5, 60, 300)):
            compare(
                f"Features ({name}) of {length_s} s, API",
                seconds(lambda: official.extract(wav), 2),
                seconds(lambda: ours(torch.from_numpy(AudioFile(wav).read())[None]), 5),
            )


def prediction(checkout, work, _):
    dataset, checkpoint = simulate(work, "foa", 4), work / "imported.safetensors"
    official = Official(checkout, dataset)
    official.prepare()
    command(
        f"import --array foa --statistics-from {dataset}/foa_dev --out {checkpoint}",
        checkout / WEIGHTS,
    )
    predict, model = official.predictor(), seldzoo.load(checkpoint)
    for length_s, wav in clips(dataset, (5, 60, 600)):
        job, table = f"Predict on {length_s} s", work / "ours.csv"
        compare(
            f"{job}, API",
            seconds(lambda: predict(wav, work), 2),
            seconds(lambda: model.predict(wav).write(table, "2024-baseline", STARSS), 5),
        )
        same = seldzoo.score(work / f"{length_s}.csv", table, threshold=0.1, average="micro")[
            "f_score"
        ]
        print_row(f"{job}: F of ours against theirs, within 0.1°", "", f"{same:.4f}", "")
        compare(
            f"{job}, CLI",
            seconds(lambda: as_script(checkout, "predict", dataset, wav, work)),
            seconds(lambda: command(f"predict {wav} --checkpoint {checkpoint} --out {work}/cli")),
        )


def official_epochs(checkout, dataset):
    official = Official(checkout, dataset)
    official.prepare()
    epoch, losses = official.trainer(), []
    return dataset, seconds(lambda: losses.append(epoch()), EPOCHS), losses


def training(checkout, work, _):
    results = [official_epochs(checkout, simulate(work, "foa", minutes)) for minutes in (7, 22)]
    tune_process()  # as the command does, and after all of theirs have run
    for dataset, theirs, losses in results:
        steps = len(list(dataset.glob("foa_dev/dev-train*/*.wav"))) * 12 // 32
        print_row(f"Losses over {EPOCHS} epochs of {steps} steps", np.round(losses, 3), "", "")
        for precision in ("bf16-mixed", "32-true"):
            history = seldzoo.fit(
                {"name": "dcase-baseline", "recipe": {"batch_size": 32}},
                {"name": "starss23", "root": dataset, "protocol": "select-on-test"},
                trainer={
                    "max_epochs": EPOCHS,
                    "limit_train_batches": steps,
                    "precision": precision,
                    "accelerator": "cpu",
                },
                out=work / f"run{steps}{precision}",
                report=False,
            ).history
            compare(
                f"Epoch of {steps} steps, {precision}",
                theirs,
                min(row["train/seconds"] for row in history),
            )
            print_row(
                f"Losses, {precision}", "", np.round([row["train/loss"] for row in history], 3), ""
            )


JOBS = {job.__name__: job for job in (scoring, features, prediction, training)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of partha2409/DCASE2024_seld_baseline")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--intervals", action="store_true", help="also theirs, which takes minutes")
    arguments = parser.parse_args()
    print_header("Job", "Official, s", "seldzoo, s", "Ratio")
    with tempfile.TemporaryDirectory() as work:
        os.environ["SELDZOO_CACHE"] = work
        for name in arguments.jobs:
            JOBS[name](arguments.checkout.resolve(), Path(work), arguments)
