"""Kill a run at random moments, resume it each time, and compare it with an unbroken one.

python benchmarks/kills.py [--kills 20]
"""

import argparse
import csv
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from common import command, print_header, print_row

import seldzoo

EPOCHS = 40
FIT = f"fit --model hierarchical --data.minutes 4 --trainer.max_epochs {EPOCHS} --resume --out"


def logged_epochs(log):
    return re.findall(r"^(\w+) epoch (\d+)/", log, re.MULTILINE)


def check_files(run):
    """Whatever a kill left must open."""
    for path in run.glob("[!.]*.safetensors"):
        seldzoo.load(path)
    for path in run.glob("state/[!.]*.ckpt"):
        torch.load(path, weights_only=True)
    assert all(None not in row.values() for row in history(run))


def history(run):
    path = run / "history.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def killed(run, after_s):
    """The log of a run that is killed this long after its first message."""
    words = [sys.executable, "-m", "seldzoo", *FIT.split(), run]
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as fit:
        first = fit.stderr.readline()
        time.sleep(after_s)
        assert fit.poll() is None, "the run ended before it was killed"
        fit.kill()
        return first + fit.stderr.read()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, rng = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as work:
        whole, broken, epochs, stages = Path(work, "whole"), Path(work, "broken"), [], set()
        os.environ["SELDZOO_CACHE"] = f"{work}/first"
        command(FIT, whole)
        training_s = sum(float(row["train/seconds"]) for row in history(whole))
        os.environ["SELDZOO_CACHE"] = f"{work}/second"  # so that the first kills hit rendering
        for _ in range(kills):
            epochs += logged_epochs(killed(broken, rng.uniform(0, 1.5 + 1.5 * training_s / kills)))
            check_files(broken)
            stages |= {row["stage"] for row in history(broken)}
        command(FIT, broken)
        first, second = (seldzoo.load(run).state_dict() for run in (whole, broken))
        losses = [[row["train/loss"] for row in history(run)] for run in (whole, broken)]
        print_header(
            "Kills", "Stages hit", "Finished epochs run again", "Same losses", "Same weights"
        )
        print_row(
            kills,
            ", ".join(sorted(stages)),
            len(epochs) - len(set(epochs)),
            losses[0] == losses[1],
            all(torch.equal(first[key], second[key]) for key in first),
        )
