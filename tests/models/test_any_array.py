import numpy as np
import pytest
import torch
from physics import unit

import seldzoo
from seldzoo import Task, load_array, registry
from seldzoo.arrays.symmetry import ambiguity
from seldzoo.heads import Detections
from seldzoo.heads.unnamed import with_unnamed
from seldzoo.scenes.random_arrays import draw_array


def pooled(activities, azimuths):
    """The last track of the last of these labels, which is `other`."""
    activity = torch.zeros(1, 1, len(activities), 2)
    direction = torch.zeros(*activity.shape, 3)
    activity[..., 0] = torch.tensor(activities)
    direction[..., 0, :] = torch.tensor(unit(np.array(azimuths), 0))
    found = with_unnamed(Detections(activity, direction), len(activities) - 1, 0.5)
    assert torch.equal(found.activity[..., 0], activity[..., 0])
    return float(found.activity[0, 0, -1, -1]), found.direction[0, 0, -1, -1].numpy()


def test_doubts_about_one_place_add_up_to_other():
    activity, direction = pooled([0.35, 0.25, 0.4, 0.0], [50, 55, -120, 0])
    assert activity == pytest.approx(0.6)
    np.testing.assert_allclose(direction, unit(50, 0), atol=1e-6)


def test_a_named_source_is_not_also_other():
    assert pooled([0.8, 0.3, 0.3, 0.0], [50, 55, 52, 0])[0] == 0


@pytest.mark.parametrize("name", ["any-array", "locator"])
def test_another_array_shares_the_weights_and_leaves_the_model_alone(name):
    model = registry.models.create(name, task=Task(["a"], "foa", 16000))
    tables = model.tables(load_array("uma-8"))
    assert model(torch.zeros(1, 7, 1600), **tables).activity.shape == (1, 1, 1, 4)
    assert model(torch.zeros(1, 4, 1600)).activity.shape == (1, 1, 1, 4)


def test_random_arrays_are_solid_flat_and_straight():
    arrays = [draw_array(np.random.default_rng(seed)) for seed in range(40)]
    assert {len(ambiguity(array).normals) for array in arrays} == {0, 1, 2}
    assert len({array.channels for array in arrays}) > 4


def test_it_trains_on_several_arrays_at_once():
    data = {
        "name": "random-arrays",
        "minutes": 0.8,
        "scenes_an_array": 2,
        "scene_seed": 3,
        "scene": {"duration_s": 2},
    }
    run = seldzoo.fit("locator", data, trainer={"max_epochs": 6})
    assert run.history[-1]["train/loss"] < 0.9 * run.history[0]["train/loss"]
    heard = registry.data.create(data).recordings("test")
    assert {recording.audio.channels for recording in heard} - {4}
    assert (run.folder / "report.html").exists()
