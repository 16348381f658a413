import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from seldzoo import Events, UserError, score
from seldzoo.scoring.matching import match

FOLDERS = ["2019", "2019-real", "2020", "2021", "2023", "2024", "2024-submission", "2025", "frames"]


@pytest.mark.parametrize("name", FOLDERS)
def test_the_official_scorers_figures(shared, name):
    folder = shared / "conformance/scoring" / name
    expected = json.loads((folder / "expected.json").read_text())
    edition = None if name == "frames" else name[:4]
    if name == "frames":  # stored with a 0 for the one class of 13 that has no reference
        expected["macro"]["f_score"] *= 13 / 12
    for average in expected.keys() & {"macro", "micro"}:
        found = score(
            folder / "reference", folder / "predicted", edition, average=average, intervals=True
        )
        assert found["edition"] == (edition or "frames")
        assert {key: found[key] for key in expected[average]} == pytest.approx(
            expected[average], abs=1e-6
        )
        for key, interval in expected.get(f"{average}_intervals", {}).items():
            assert found["intervals"][key] == pytest.approx(interval, abs=1e-6)


def frames(*rows, frame_s=0.1):
    """Events from rows of (frame or frames, class, azimuth[, metres])."""
    flat = [(frame, *rest, 1)[:4] for at, *rest in rows for frame in np.atleast_1d(at)]
    frame, label, azimuth, distance = np.array(flat, float).reshape(-1, 4).T
    places = {"azimuth": azimuth, "elevation": 0, "distance": distance, "onscreen": 0}
    return Events(frame * frame_s, (frame + 1) * frame_s, label.astype(int).astype(str), **places)


def micro(edition, reference, predicted, *keys, **options):
    found = score(reference, predicted, edition, average="micro", **options)
    return pytest.approx([found[key] for key in keys], abs=1e-3, nan_ok=True)


END = (95, 3, 0)  # a last label in both tables, for the editions that stop there


@pytest.mark.parametrize(
    ("edition", "f_score"), [("2020", 1 / 2), ("2021", 2 / 3), ("2023", 1 / 2)]
)
def test_what_a_match_too_far_away_costs(edition, f_score):
    assert micro(edition, frames((0, 0, 0), END), frames((0, 0, 30), END), "f_score") == [f_score]


def test_too_far_is_a_miss_in_2020_and_a_false_alarm_later():
    reference, predicted = frames((0, 0, 0)), frames((0, 0, 30), (0, 1, 0))
    assert micro("2020", reference, predicted, "error_rate") == [1]
    assert micro("2021", reference, predicted, "error_rate") == [2]


def test_2020_sums_the_errors_of_one_class_and_2021_keeps_them_apart():
    reference, predicted = frames((0, 0, 0), (0, 0, 90)), frames((0, 0, 102), (0, 0, 12))
    assert micro("2020", reference, predicted, "f_score", "doa_error") == [0, 24]
    assert micro("2021", reference, predicted, "f_score", "doa_error") == [1, 12]


def test_a_segment_judges_a_track_by_its_mean_error():
    predicted = frames((0, 0, 30), (1, 0, 6))
    assert micro("2021", frames((range(10), 0, 0)), predicted, "f_score", "doa_error") == [1, 18]


def test_without_a_common_frame_the_predictions_count_as_misses():
    predicted = frames((5, 0, 0), (5, 0, 90))
    assert micro("2021", frames((0, 0, 0)), predicted, "error_rate", "doa_error") == [2, 180]


@pytest.mark.parametrize(
    ("edition", "false_alarm_at", "counts"),
    [
        *[("2021", 599, True), ("2021", 600, False), ("2023", 19, True), ("2023", 20, False)],
        *[("2024", 11, True), ("2024", 12, False), (None, 5000, True)],
    ],
)
def test_where_each_edition_stops_counting(edition, false_alarm_at, counts):
    rows = [(range(13), 0, 0)]
    found = score(frames(*rows), frames(*rows, (false_alarm_at, 1, 0)), edition)
    assert (found["error_rate"] > 0) == counts


@pytest.mark.parametrize(
    ("edition", "metres", "f_score"), [("2024", 2, 1), ("2024", 2.1, 0), (None, 9, 1)]
)
def test_the_distance_condition(edition, metres, f_score):
    predicted = frames((range(2), 0, 0, metres))
    keys = ("f_score", "relative_distance_error")
    assert micro(edition, frames((range(2), 0, 0, 1)), predicted, *keys) == [f_score, metres - 1]


@pytest.mark.parametrize(("edition", "f_score"), [("2024", 0), ("2025", 1), (None, 1)])
def test_exactly_twenty_degrees(edition, f_score):
    assert micro(edition, frames((range(2), 0, 10)), frames((range(2), 0, 30)), "f_score") == [
        f_score
    ]


def test_2025_folds_to_the_front_and_the_threshold_is_an_option():
    reference, predicted = frames((range(2), 0, 30)), frames((range(2), 0, 145))
    assert micro("2025", reference, predicted, "f_score", "doa_error", "onscreen_accuracy") == [
        1,
        5,
        1,
    ]
    assert micro("2025", reference, predicted, "f_score", threshold=4) == [0]


def test_only_editions_average_over_absent_classes():
    events = frames((range(20), 0, 0))
    assert score(events, events, "2024")["f_score"] == pytest.approx(1 / 13)
    assert score(events, events, "2024")["seld_error"] == pytest.approx(12 / 13, abs=1e-5)
    assert score(events, events, "2023")["doa_error"] == pytest.approx(180 * 12 / 13, abs=1e-3)
    assert score(events, events, classes=13)["f_score"] == 1


def test_2019_floors_to_its_grid_ignores_classes_and_divides_by_predictions():
    reference = frames((0, 0, 20), frame_s=0.02)
    predicted = frames((0, 1, 39), (0, 1, 31), (1, 1, 0), frame_s=0.02)
    keys = ("f_score", "doa_error", "frame_recall")
    assert micro("2019", reference, predicted, *keys) == [0, 10 / 2, 2999 / 3000]
    assert micro("2018", reference, predicted, *keys) == [0, 11 / 3, 0]


def test_2019_includes_an_events_end_frame_but_not_a_segments_last():
    reference = Events([0.01], [0.05], ["0"], azimuth=0, elevation=0)
    assert score(reference, frames((range(4), 0, 0), frame_s=0.02), "2019")["frame_recall"] == 1
    assert score(reference, frames((49, 0, 0), frame_s=0.02), "2019")["f_score"] == 0


def test_an_empty_reference():
    assert score(Events(), frames((0, 0, 0)), "2021", average="micro")["f_score"] == 0
    assert math.isnan(score(Events(), frames((0, 0, 0)), "2024")["error_rate"])


def test_jackknife_intervals_of_a_mean_are_students():
    errors = [2, 4, 9]
    found = score(
        [frames((0, 0, 0))] * 3, [frames((0, 0, each)) for each in errors], intervals=True
    )
    margin = 4.302653 * np.std(errors, ddof=1) / 3**0.5
    assert found["intervals"]["doa_error"] == pytest.approx([5 - margin, 5 + margin], abs=1e-5)


def test_files_pair_up_across_nested_folders_whatever_their_dialect():
    for name, text in {
        "ref/a/x.csv": "start,end,label,azimuth,elevation\n0,0.2,Bell,10,0",
        "ref/b/c/y.csv": "",
        "out/x.csv": "0,11,10,0",
        "out/y.csv": "",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert score("ref", "out", "2023")["classes"]["bell"]["f_score"] == 1


def random_events(seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 40, 12) / 10
    places = {"azimuth": rng.uniform(-180, 180, 12), "elevation": rng.uniform(-40, 40, 12)}
    label = rng.integers(0, 2, 12).astype(str)
    return Events(
        start, start + rng.integers(1, 20, 12) / 10, label, distance=2, onscreen=1, **places
    )


seeds = st.integers(0, 10**6)


@pytest.mark.parametrize("edition", [None, "2018", "2020", "2021", "2022", "2024", "2025"])
@given(seed=seeds)
def test_a_perfect_prediction(edition, seed):
    found = score(random_events(seed), random_events(seed), edition, average="micro")
    assert (found["f_score"], found["seld_error"]) == pytest.approx((1, 0), abs=1e-4)


@pytest.mark.parametrize("edition", [None, "2018", "2020", "2021", "2023", "2024"])
@given(seed=seeds)
def test_turning_both_sides_changes_nothing(edition, seed):
    sides, turn = [random_events(seed), random_events(seed + 1)], Rotation.random(rng=seed)
    turned = [events.with_vectors(turn.apply(events.vectors)) for events in sides]
    expected = score(*sides, edition, threshold=60).flat()
    assert score(*turned, edition, threshold=60).flat() == pytest.approx(expected, nan_ok=True)


@given(seeds, st.integers(1, 6), st.integers(1, 6))
def test_matching_is_scipys_even_among_ties(seed, rows, columns):
    costs = np.random.default_rng(seed).integers(0, 4, (rows, columns)).astype(float)
    found = match(np.zeros(rows, int), np.zeros(columns, int), lambda r, p: costs[r, p])
    np.testing.assert_array_equal(found[:2], linear_sum_assignment(costs))


def test_a_prediction_cannot_make_its_task_easier():
    reference = Events([0, 2, 4], [2, 4, 6], "speech", sector=["front", "left", "right"])
    assert score(reference, Events([0], [6], "speech", sector="front"))["f_score"] == pytest.approx(
        1 / 6
    )
    reference = Events([0, 0], [1, 1], ["dog", "cat"], azimuth=[0, 90])
    assert score(reference, reference.replace(azimuth=[0, np.nan]))["f_score"] == 0.5
    with pytest.raises(UserError, match="Did you mean 'knock'"):
        score(Events([0], [2], "bell", azimuth=0), Events([0], [2], "knok", azimuth=0), "2023")


def test_a_file_is_read_by_its_edition_also_beside_events():
    Path("a.csv").write_text("70,1,30,0")
    assert score("a.csv", frames((70, 1, 30), frame_s=0.02), "2019")["f_score"] == 1


def test_2019_takes_a_source_without_elevation_as_level():
    reference = Events([0], [0.02], "0", azimuth=0)
    assert score(reference, reference.replace(azimuth=170), "2019")["doa_error"] == pytest.approx(
        170
    )
