"""Make the sound bank that the locator trains on, from the training splits of several."""

import argparse
import shutil
from pathlib import Path

# These clips were cut and labelled for ESC-50, whose licence would forbid commercial use.
LEFT_OUT = "esc-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("banks", type=Path, nargs="+", help="each holds train/CLASS/")
    arguments = parser.parse_args()
    for clip in (each for bank in arguments.banks for each in bank.glob("train/*/*")):
        if not clip.name.startswith(LEFT_OUT):
            (folder := arguments.out / clip.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(clip, folder / clip.name)


if __name__ == "__main__":
    main()
