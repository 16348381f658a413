"""Make the sound bank that `swift-any-array` trains on: recorded sounds, and the class `other`."""

import argparse
import shutil
from pathlib import Path

from seldzoo.scenes.banks import EMBEDDED

# The synthesised engine and water are left out, being too like the chainsaw and the rain.
SYNTHESISED = ("alarm", "bell", "bird", "clapping", "guitar", "knock", "siren")
AMBIENCES = ("birds", "dishes")
AMBIENCE_COPIES = 12  # a class's clips are drawn evenly, and these are long
HELD_OUT_EVERY = 8


def split_of(clips: list[Path], at: int) -> str:
    """Runs of neighbours are held out, since clips of one recording have neighbouring names."""
    run = max(1, len(clips) // HELD_OUT_EVERY)
    return "val" if at >= len(clips) - run else "train"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sounds", type=Path, help="holds train/CLASS/ and test/CLASS/")
    parser.add_argument("noise", type=Path, help="holds train/")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()

    def add(clip: Path, split: str, label: str, prefix: str = "") -> None:
        (folder := arguments.out / split / label).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(clip, folder / (prefix + clip.name))

    shutil.copytree(arguments.sounds / "test", arguments.out / "test")
    classes = [(folder, folder.name, "") for folder in (arguments.sounds / "train").iterdir()]
    classes += [(EMBEDDED / "sounds/train" / name, "other", name) for name in SYNTHESISED]
    for folder, label, prefix in classes:
        clips = sorted(folder.iterdir())
        for at, clip in enumerate(clips):
            add(clip, split_of(clips, at), label, prefix)
    for name in SYNTHESISED:
        for clip in (EMBEDDED / "sounds/test" / name).iterdir():
            add(clip, "test", "other", name)
    for name in AMBIENCES:
        (clip,) = (arguments.noise / "train").glob(f"{name}.*")
        for copy in range(AMBIENCE_COPIES):
            add(clip, "train", "other", f"{copy}-")


if __name__ == "__main__":
    main()
