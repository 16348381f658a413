import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from physics import degrees_apart, unit

from seldzoo import Events, load_array
from seldzoo.inference.tracking import SourceTracker


def rows(*sounds, jitter=3.0, seed=0):
    """Each sound is a start, a length in seconds, an azimuth or a path of them, and more columns."""
    rng, tables = np.random.default_rng(seed), []
    for start_s, seconds, azimuth, *more in sounds:
        start = np.round(start_s + 0.1 * np.arange(round(10 * seconds)), 1)
        path = np.linspace(*np.broadcast_to(azimuth, 2), len(start))
        known = {"elevation": 0, "confidence": 0.9, **(more[0] if more else {})}
        path += rng.normal(0, jitter, len(start))
        tables.append(Events(start, start + 0.1, "sound", azimuth=path, **known))
    events = Events.concatenate(tables)
    return events[np.argsort(events.start, kind="stable")]


def tracked(events, how="in_hindsight", array="foa"):
    return getattr(SourceTracker(load_array(array), 0.1, 0.5), how)(events)


both_ways = pytest.mark.parametrize("how", ["in_hindsight", "follow"])


@both_ways
@given(st.lists(st.integers(0, 2), min_size=1, max_size=12), st.integers(-180, 180))
def test_talkers_who_take_turns_keep_their_numbers(how, turns, offset):
    events = tracked(rows(*((7 * n, 2, offset + 50 * who) for n, who in enumerate(turns))), how)
    speakers = np.array(turns)[(events.start // 7).astype(int)]
    assert len({*zip(speakers, events.track, strict=True)}) == len({*turns}) == len({*events.track})


@both_ways
def test_a_walker_is_followed_through_pauses_and_past_the_back(how):
    events = tracked(rows((0, 3, (100, 160)), (4, 3, (180, 240)), (0, 7, -20)), how)
    walking = degrees_apart(events.vectors, unit(-20, 0)) > 30
    assert len({*events.track[walking]}) == len({*events.track[~walking]}) == 1
    assert events.track[walking][0] != events.track[~walking][0]


def test_hindsight_steadies_a_still_source_and_does_not_lag_a_moving_one():
    still, moving = (tracked(rows((0, 4, path), jitter=4)) for path in (30, (0, 117)))
    assert np.abs(still.azimuth - 30).max() < 2
    assert np.abs(moving.azimuth - 3 * np.arange(40)).max() < 4


@both_ways
def test_a_flat_array_does_not_split_a_talker_by_elevation(how):
    events = rows((0, 2, 45, {"elevation": 5}), (5, 2, 45, {"elevation": 40}))
    assert len({*tracked(events, how, "respeaker-hat").track}) == 1
    assert len({*tracked(events, how, "foa").track}) == 2


def test_faint_rows_count_only_beside_sure_ones_and_short_gaps_are_filled():
    faint = {"confidence": 0.4}
    events = tracked(rows((0, 0.5, 10, faint), (0.7, 1, 10), (5, 2, 90, faint)))
    np.testing.assert_allclose(events.start, 0.1 * np.arange(17))


def test_whole_sounds_keep_the_tracks_of_their_frames():
    events = tracked(rows((0, 1, 0), (2, 1, 90), (4, 1, 0)))
    named = events.replace(label=np.repeat(["dog", "speech", "bell"], 10))
    assert named.merged().track.tolist() == [0, 1, 0]


def test_in_hindsight_strays_join_a_long_track_or_vanish_but_a_lone_click_stays():
    def rows(first, count, azimuth, confidence):
        start = (first + np.arange(count)) / 10
        return Events(start, start + 0.1, "a", azimuth=azimuth, elevation=0, confidence=confidence)

    talker, beside = rows(10, 100, 0, 0.9), rows(130, 10, 21, 0.9)
    echo, knock, click = rows(50, 2, 120, 0.55), rows(70, 2, -90, 0.95), rows(0, 2, 170, 0.55)
    tracker = SourceTracker(load_array("foa"), 0.1, 0.5)
    sources = tracker.in_hindsight(
        Events.concatenate([talker, beside, echo, knock, click])
    ).sources()
    found = {each["track"]: (round(each["azimuth"], -1), each["active_s"]) for each in sources}
    assert found == {0: (170, 0.2), 1: (0, 11), 2: (-90, 0.2)}
