"""Summaries, and the formats of other programs."""

from pathlib import Path

import numpy as np
import pandas
import pytest

import seldzoo
from seldzoo import Events, Task
from seldzoo.scoring.mistakes import Mistakes

TALK = Events(
    [0, 1, 2, 6],
    [2, 4, 3, 10],
    ["speech", "dog bark", "=laugh", "speech"],
    **{"azimuth": [178, 40, 180, -179], "elevation": 0, "track": [3, 1, 3, 3], "duration_s": 20},
)


def test_one_line_for_each_source():
    talker, dog = TALK.sources()
    assert abs(talker.pop("azimuth")) == pytest.approx(180, abs=0.1)
    assert talker == {
        **{"track": 3, "label": "speech", "elevation": 0, "moves": False},
        **{"active_s": 7, "share": 0.35, "labels": {"speech": 6, "=laugh": 1}},
    }
    assert (dog["track"], dog["active_s"], Events().sources()) == (1, 3, [])


def test_without_tracks_places_and_then_names_are_sources():
    assert len(TALK.replace(track=np.nan, label="a").sources()) == 2
    overlapping = Events([0, 1, 0], [2, 3, 1], ["a", "a", "b"]).sources()
    assert [(each["label"], each["active_s"]) for each in overlapping] == [("a", 3), ("b", 1)]


def test_pandas_gets_whole_track_numbers():
    frame = pandas.DataFrame(TALK)
    assert frame.track.dtype.kind == "i" and frame.label.tolist() == TALK.label.tolist()


def test_close_sources_keep_their_own_rows_when_merged():
    pair = Events([0, 1], [1, 2], "a", azimuth=[0, 20], track=[0, 1])
    assert pair.merged().track.tolist() == [0, 1]


@pytest.mark.parametrize("format", ["raven", "audacity"])
def test_label_files_read_back(format):
    TALK.write("a.txt", format)
    back = seldzoo.read_events("a.txt")
    assert back.label.tolist() == TALK.label.tolist()
    for column in ("start", "end", "azimuth", "track"):
        np.testing.assert_allclose(getattr(back, column), getattr(TALK, column))


def test_rttm_has_ten_fields_and_a_speaker_for_each_source():
    TALK.write("my take.rttm", "rttm")
    lines = Path("my take.rttm").read_text().splitlines()
    assert lines[1] == "SPEAKER my_take 1 1.000 3.000 <NA> <NA> dog_bark_1 <NA> <NA>"
    assert lines[0].split()[7] == lines[3].split()[7] == "speech_3"


def test_confusions_go_by_direction_and_false_alarms_by_whole_sounds():
    task = Task(["a", "b", "other"], "foa", other="other")
    true = Events([0, 0, 5, 7], [1, 1, 6, 8], [*"abaa"], azimuth=[0, 90, 0, 0], duration_s=1800)
    found = Events([0, 0, 3, 5], [2, 1, 4, 6], ["a", "a", "b", "other"], azimuth=[5, 95, 0, 0])
    mistakes = Mistakes.count(task, true, found)
    assert mistakes.confusion["counts"] == [[10, 0, 10, 10], [10, 0, 0, 0], [0] * 4, [10, 10, 0, 0]]
    assert mistakes.false_alarms_per_hour == {"a": 2, "b": 2, "other": 0}
    assert (mistakes + mistakes).false_alarms_per_hour == mistakes.false_alarms_per_hour
