import numpy as np
import pytest

import seldzoo
from seldzoo import Events


@pytest.mark.parametrize(
    ("start", "end", "frames"),
    [(0.3, 0.6, [3, 4, 5]), (0.29, 0.31, [2, 3]), (0.1 * 3, 0.1 * 7, [3, 4, 5, 6])],
)
def test_a_row_covers_the_frames_it_overlaps(start, end, frames):
    assert Events([start], [end], ["a"]).frames(0.1)[1].tolist() == frames


def test_cropping_keeps_what_overlaps_and_counts_from_the_cut():
    events = Events([0, 1, 3], [1, 2.5, 4], ["a", "b", "c"], ignore=[[2.5, 9]]).crop(1, 2)
    assert list(events) == [{"start": 0, "end": 1.5, "label": "b"}]
    assert events.ignore.tolist() == [[1.5, 2]]


def test_merging_follows_each_source_and_gives_a_returning_one_its_track():
    frames = np.array([*range(20), *range(5, 15), *range(40, 45)])
    azimuths = [*np.linspace(160, 200, 20), *[-60] * 10, *[-62] * 5]
    merged = Events(frames / 10, (frames + 1) / 10, "speech", azimuth=azimuths).merged()
    rows = [(row["start"], row["end"], abs(round(row["azimuth"])), row["track"]) for row in merged]
    assert rows == [(0, 2, 180, 0), (0.5, 1.5, 60, 1), (4, 4.5, 62, 1)]


def test_a_full_stop_does_not_make_another_class():
    typed, plain = (Events([0], [1], [name], azimuth=10) for name in ("Speech.", "speech"))
    assert seldzoo.score(plain, typed)["f_score"] == 1
