"""What is particular to each public dataset."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from seldzoo.core.errors import UserError
from seldzoo.data.public.reader import EVALUATION, Clip, PublicDataset
from seldzoo.events import read_events
from seldzoo.events.classes import NIGENS_2020, NIGENS_2021, OFFICE, STARSS, URBAN
from seldzoo.events.dialects import EARLY_FRAME_S
from seldzoo.io.audio import Audio, Fitted
from seldzoo.io.audio_files import AudioFile
from seldzoo.io.splits import shuffled


class Tut2018(PublicDataset):
    """TUT Sound Events 2018: ANSYN, MANSYN, REAL or MREAL, split 60/20/20.

    `root` holds one of the sets. For the circular ones, add `--data.array tut-circular`.

    Args:
        overlaps: Which of the folders with at most 1, 2 or 3 sources to use.
        split: Which of the splits (1 to 3; REAL's are 1, 8 and 9); by default the first that is
            there. They share source sounds, so they are never pooled.
    """

    arrays = {"wav": "foa-n3d"}
    protocols = {"standard": ([1], [2], [3]), "select-on-test": ([1, 2], [3], [3])}
    class_names, edition, frame_s = OFFICE, "2018", EARLY_FRAME_S

    def __init__(
        self,
        root: Path,
        overlaps: tuple[Literal[1, 2, 3], ...] = (1, 2, 3),
        split: Annotated[int, Field(ge=1, le=9)] | None = None,
        **options: Any,
    ) -> None:
        self.overlaps, self.split = overlaps, split
        super().__init__(root, **options)
        if set(read_events(self.clips[0].labels).label) & set(URBAN):
            self.classes = list(URBAN)

    def why_empty(self, split: str) -> str:
        part, folder = (
            "test" if split == "test" else "train",
            f"ov{self.overlaps[0]}_split{self.split or 1}",
        )
        return (
            f"{self.root}: it has too few recordings for the {split} split, which takes names like "
            f"wav_{folder}_30db/{part}_0.wav, with labels in desc_{folder}/{part}_0.csv."
        )

    def _key(self, path: Path) -> str:
        return "{}/{}/".format(*_overlap_and_split(path)) + path.stem

    def _fold_of(self, path: Path) -> int:
        return 3 if path.stem.startswith("test") else 1

    def _clips(self, paths: list[Path]) -> list[Clip]:
        split = self.split or min(_overlap_and_split(path)[1] for path in paths)
        wanted = [(overlap, split) for overlap in self.overlaps]
        clips = super()._clips([path for path in paths if _overlap_and_split(path) in wanted])
        if not clips:
            raise UserError(self.why_empty("train"))
        training = [clip for clip in clips if clip.fold == 1]
        order = shuffled([self._key(clip.audio) for clip in training])
        held = {training[at] for at in order[: max(1, round(len(training) / 4))]}
        return [Clip(clip.audio, clip.labels, 2) if clip in held else clip for clip in clips]

    def _audio(self, path: Path) -> Audio:
        return Fitted(AudioFile(path), self.array.channels, 30)


def _overlap_and_split(path: Path) -> tuple[int, int]:
    found = re.search(r"ov(\d)_split(\d)", path.parent.name)
    return (int(found[1]), int(found[2])) if found else (0, 0)


class Tau2019(PublicDataset):
    """TAU Spatial Sound Events 2019: still sources in five measured rooms.

    Args:
        test_split: Which of the four official folds, by the split that it tests on.
    """

    arrays = {"foa": "foa-n3d", "mic": "tetra"}
    class_names, edition = OFFICE, "2019"
    example_name = "split{}_ir0_ov1_1"

    def __init__(
        self, root: Path, test_split: Annotated[int, Field(ge=1, le=4)] = 1, **options: Any
    ) -> None:
        test, val, *train = ((test_split - 1 + step) % 4 + 1 for step in range(4))
        self.protocols = {
            "standard": (train, [val], [test]),
            "evaluation": ([val, *train], [test], [EVALUATION]),
        }
        super().__init__(root, **options)


class Tau2020(PublicDataset):
    """TAU-NIGENS Spatial Sound Events 2020: moving sources, two at once."""

    class_names, edition = NIGENS_2020, "2020"
    protocols = {
        "standard": ([3, 4, 5, 6], [2], [1]),
        "evaluation": ([2, 3, 4, 5, 6], [1], [EVALUATION]),
    }


class Tau2021(PublicDataset):
    """TAU-NIGENS Spatial Sound Events 2021: three sources at once, and interferers."""

    class_names, edition = NIGENS_2021, "2021"
    protocols = {
        "standard": ([1, 2, 3, 4], [5], [6]),
        "evaluation": ([1, 2, 3, 4, 5], [6], [EVALUATION]),
    }


class Starss22(PublicDataset):
    """STARSS22: real scenes, scored as in DCASE 2022."""

    class_names, edition = STARSS, "2022"
    protocols = {"standard": ([1, 2, 3], [], [4]), "select-on-test": ([1, 2, 3], [4], [4])}


class Starss23(Starss22):
    """STARSS23: real scenes with distances, scored as in DCASE 2023 (or `--data.metric 2024`)."""

    edition = "2023"


class Stereo2025(Starss22):
    """DCASE 2025's five-second stereo clips."""

    arrays = {"stereo": "stereo"}
    edition = "2025"
