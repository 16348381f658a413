import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seldzoo import Events, Task, UserError, registry, score
from seldzoo.metrics import BlockMetrics
from seldzoo.scoring import EDITIONS

# Pertilä et al., tables III and IV: true rows by predicted columns; nothing, speech, else, both.
TABLE_III = [[1098, 156, 162, 12], [179, 1737, 14, 126], [323, 105, 465, 58], [28, 139, 48, 373]]
TABLE_IV = [[1037, 194, 173, 24], [266, 1575, 38, 177], [210, 152, 511, 78], [40, 166, 104, 278]]
TABLE_V = [[0, 0, 0, 0], [0, 676, 20, 138], [0, 23, 1558, 66], [0, 58, 28, 77]]


def blocks(matrix, labels):
    """Predicted and reference events whose confusion over two labels is `matrix`."""
    true, predicted = np.divmod(np.repeat(np.arange(16), np.ravel(matrix)), 4)
    sides = []
    for states in (predicted, true):
        block, label = np.nonzero(states[:, None] & [1, 2])
        sides.append(Events(block, block + 1, np.array(labels)[label], duration_s=len(states)))
    return sides


@pytest.mark.parametrize(
    ("matrix", "row"), [(TABLE_III, [81.9, 75.0, 61.3, 67.5]), (TABLE_IV, [80.5, 70.2, 63.1, 66.5])]
)
def test_the_papers_confusion_gives_its_row_of_table_vi(matrix, row):
    labels = ["speech", "something_else"]
    metric = BlockMetrics(Task(labels, None, frame_s=1, localize="none"))
    metric.update(*blocks(matrix, labels))
    keys = [f"{key}/something_else" for key in ("accuracy", "precision", "recall", "f_score")]
    assert [100 * metric.compute()[key].item() for key in keys] == pytest.approx(row, abs=0.05)
    assert metric.scores()["confusion"]["detection"]["counts"] == matrix


def test_stage_two_is_scored_on_reference_speech_alone():
    matrix = [[5, 70, 0, 0], *TABLE_V[1:]]
    metric = BlockMetrics(
        Task(["speech"], None, frame_s=1, localize="front-back"), given_class=True
    )
    metric.update(*blocks(matrix, ["speech_front", "speech_back"]))
    assert metric.scores()["confusion"]["speech"]["counts"] == TABLE_V
    hits = 676 + 138 + 58 + 77
    assert metric.compute()["precision/speech_front"] == pytest.approx(hits / (hits + 66 + 23))


def test_blocks_with_speech_at_the_side_are_not_scored():
    reference = Events([0, 1, 1], [1, 2, 2], ["speech", "speech", "dog"], azimuth=[0, 90, 0])
    predicted = Events(
        [0, 1, 2], [1, 2, 3], ["speech", "speech", "something_else"], sector=["front", "back", ""]
    )
    found = score(reference, predicted)
    assert found["edition"] == "blocks"
    assert found["classes"]["speech_front"]["f_score"] == 1
    assert found["classes"]["speech_back"]["accuracy"] == 1
    assert found["classes"]["something_else"]["accuracy"] == 0.5


@pytest.mark.parametrize("edition", EDITIONS)
@given(seed=st.integers(0, 1000), cut=st.integers(1, 4))
def test_batching_changes_nothing_and_the_metric_equals_score(edition, seed, cut):
    rng = np.random.default_rng(seed)

    def events():
        start, label = rng.uniform(0, 3, 6), rng.integers(0, 3, 6).astype(str)
        return Events(
            start, start + 1, label, azimuth=rng.uniform(-40, 40, 6), elevation=0, distance=1
        )

    predicted, reference = ([events() for _ in range(5)] for _ in range(2))
    metric = registry.metrics.create(edition, classes=3, intervals=True)
    for part in (slice(cut), slice(cut, None)):
        metric.update(predicted[part], reference[part])
    expected = score(reference, predicted, edition, classes=3, intervals=True)
    found = {key: value.item() for key, value in metric.compute().items()}
    assert found == pytest.approx(expected.flat(), nan_ok=True)
    assert metric.scores()["intervals"]["f_score"] == pytest.approx(
        expected["intervals"]["f_score"]
    )


def test_speech_that_is_never_predicted_is_missed_and_not_something_else():
    reference = Events([0, 1], [1, 2], ["speech", "dog"], azimuth=0)
    predicted = Events([0], [2], ["something_else"])
    with pytest.raises(UserError, match="--classes NAME,something_else"):
        score(reference, predicted)
    found = score(reference, predicted, classes=["speech", "something_else"])
    assert found["classes"]["speech"]["recall"] == 0
    assert found["classes"]["something_else"]["precision"] == 0.5
