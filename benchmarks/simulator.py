"""The simulator's speed and memory, beside pyroomacoustics, which must be installed.

python benchmarks/simulator.py [--sounds DIR] [--noise DIR]
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
import pyroomacoustics
from common import command, print_header, print_row, seconds

from seldzoo import load_array
from seldzoo.core.progress import in_parallel
from seldzoo.scenes import Simulator, SoundBank
from seldzoo.scenes.acoustics import Acoustics
from seldzoo.scenes.rooms import Room

RATE, RT60_S = 24000, 0.6
SIZE, LISTENER, SOURCE = np.array([7, 5.5, 3.2]), np.array([3.1, 2.4, 1.4]), np.array([1.5, 1, 0.3])


def theirs(positions):
    absorption, order = pyroomacoustics.inverse_sabine(RT60_S, SIZE)
    room = pyroomacoustics.ShoeBox(
        SIZE, RATE, materials=pyroomacoustics.Material(absorption), max_order=order
    )
    room.add_source(LISTENER + SOURCE).add_microphone_array((LISTENER + positions).T).compute_rir()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sounds", type=Path)
    parser.add_argument("--noise", type=Path)
    arguments = parser.parse_args()
    array, rng = load_array("tetra"), np.random.default_rng(0)
    print_header("Job", "Result")

    banks = [f"--{key}={path}" for key, path in vars(arguments).items() if path]
    for minutes in (10, 100):
        with tempfile.TemporaryDirectory() as out:
            taken = seconds(
                lambda: command(f"simulate --array tetra --minutes {minutes} --out {out}", *banks),
                1,
            )
        peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        print_row(
            f"`simulate`, {minutes} minutes",
            f"{taken:.1f} s, {60 * minutes / taken:.0f}x real time, {peak_mb:.0f} MB",
        )

    simulator = Simulator(array, SoundBank(arguments.sounds, arguments.noise), sample_rate=RATE)
    for first, state in ((0, "while the bank is decoded"), (60, "after that")):
        indices = range(first, first + 60)
        taken = seconds(
            lambda: list(in_parallel(lambda at: len(simulator.scene(at)), indices, "")), 1
        )
        print_row(f"60 scenes of 30 s in memory, {state}", f"{1800 / taken:.0f}x real time")

    acoustics, room = Acoustics(array, RATE), Room(SIZE, LISTENER, RT60_S, damping=0.1)
    peer, own = (
        seconds(lambda: theirs(array.positions)),
        seconds(lambda: acoustics.response(room, SOURCE, rng), 20),
    )
    setup = seconds(lambda: Acoustics(array, RATE))
    print_row(
        "One response of 0.6 s",
        f"{1e3 * own:.1f} ms against {1e3 * peer:.0f} ms: {peer / own:.0f}x",
    )
    print_row("Setting up an array, once", f"{1e3 * setup:.0f} ms")


if __name__ == "__main__":
    main()
