"""Train on STARSS23: first on simulated scenes of its classes, then on its recordings.

    python recipes/starss23.py STARSS23 --out runs/starss23

Run it again to go on after an interruption. It has met only a miniature of the dataset's layout.
"""

import argparse
import logging
import shutil
import sys
from pathlib import Path

import numpy as np

import seldzoo
from seldzoo.cli import tune_process
from seldzoo.io.audio_files import write_audio
from seldzoo.reports.tables import print_scores

SHORTEST_S, LONGEST_S, FEWEST_CLIPS = 0.4, 10, 3


def cut_sounds(data, folder):
    """Make a sound bank of the stretches of training recordings in which one source is alone."""
    partial = folder.with_name("sounds.partial")
    shutil.rmtree(partial, ignore_errors=True)
    for number, recording in enumerate(data.recordings("train")):
        events, audio = recording.events, recording.audio
        rows, frames = events.frames(data.frame_s)
        alone = events[np.sort(rows[np.bincount(frames)[frames] == 1])]
        for at, sound in enumerate(alone.merged(max_gap_s=0)):
            if (seconds := min(sound["end"] - sound["start"], LONGEST_S)) >= SHORTEST_S:
                start = round(sound["start"] * audio.sample_rate)
                clip = audio.read(start, start + round(seconds * audio.sample_rate))[:1]
                if clip.any():
                    path = partial / sound["label"] / f"{number}-{at}.flac"
                    write_audio(path, 0.5 * clip / np.abs(clip).max(), audio.sample_rate)
    for scarce in [each for each in partial.glob("*") if len([*each.iterdir()]) < FEWEST_CLIPS]:
        shutil.rmtree(scarce)
    if not any(partial.glob("*")):
        raise seldzoo.UserError("No class is heard alone often enough. Give --sounds a sound bank.")
    partial.rename(folder)


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("root", type=Path, help="the folder that STARSS23 was unpacked in")
    add("--out", type=Path, default=Path("runs/starss23"))
    add("--model", default="swift")
    add("--format", choices=["foa", "mic"], default="foa")
    add("--sounds", type=Path, help="a folder of dry clips for each class; default: cut from root")
    add("--minutes", type=float, default=1200, help="of simulated scenes")
    add("--epochs", type=int, nargs=2, default=[20, 30], help="on the scenes and on the recordings")
    arguments = parser.parse_args(words)
    real = {"name": "starss23", "root": arguments.root, "format": arguments.format}
    data = seldzoo.registry.data.create(real)
    sounds = arguments.sounds or arguments.out / "sounds"
    if not (arguments.sounds or sounds.exists()):
        cut_sounds(data, sounds)
    scenes = {"name": "scenes", "array": data.array, "sounds": sounds, "minutes": arguments.minutes}
    scenes["scene"] = {"moving_share": 0.3, "talker": "male_speech", "speech_share": 0.15}
    first = seldzoo.fit(
        {"name": arguments.model, "recipe": {"epochs": arguments.epochs[0]}},
        scenes,
        out=arguments.out / "simulated",
        resume=True,
    )
    recipe = {"epochs": arguments.epochs[1], "swap": True, "learning_rate": 0.001}
    out = arguments.out / "tuned"
    second = seldzoo.fit({"recipe": recipe}, real, checkpoint=first.folder, out=out, resume=True)
    print_scores(second.scores)


if __name__ == "__main__":
    tune_process()
    logging.getLogger("seldzoo").setLevel(logging.INFO)
    try:
        main()
    except seldzoo.UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
