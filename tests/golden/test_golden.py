"""The shipped checkpoints keep hearing what they heard when they were released."""

import numpy as np
import pytest
from golden.hearing import CASES, hear, stored
from physics import degrees_apart

import seldzoo


def assert_same(found, expected):
    """Row for row, but for the few that another machine's rounding may tip."""
    # The phone models take the peak of a correlation, where rounding breaks ties.
    agreeing, slack = 0, 0.06 if expected.has("sector") else 0.005
    for at, row in enumerate(expected):
        same = (np.abs(found.start - row["start"]) < 1e-3) & (found.names == expected.names[at])
        same &= np.abs(found.confidence - row["confidence"]) < slack
        if "azimuth" in row:
            same &= degrees_apart(found.vectors, expected.vectors[at]) < 0.5
        if "distance" in row:
            same &= np.abs(found.distance - row["distance"]) < 0.02
        agreeing += same.any()
    assert len(expected) >= 4
    assert agreeing >= 0.98 * max(len(found), len(expected))


@pytest.mark.parametrize("how", ["predict", "stream"])
@pytest.mark.parametrize(("name", "array"), CASES)
def test_it_hears_what_it_did(name, array, how):
    assert_same(hear(name, array, how), seldzoo.read_events(stored(name, array, how)))
