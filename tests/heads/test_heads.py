import numpy as np
import pytest
import torch
from physics import ambix, degrees_apart, noise, unit

from seldzoo import Events, Task, registry
from seldzoo.backbones.base import to_label_frames
from seldzoo.features import FeatureShape
from seldzoo.heads import HeadInputs, Targets

TASK = Task(["a", "b"], "foa")
CPU = torch.device("cpu")


def head(name, **options):
    inputs = HeadInputs(8, FeatureShape(5, 64, 0.02, steered=True))
    return registry.heads.create(name, task=TASK, inputs=inputs, **options)


def targets(azimuths, tracks=3, **known):
    count = len(azimuths)
    return Targets.of(
        TASK, [Events([0] * count, [0.1] * count, "a", azimuth=azimuths, **known)], 1, tracks
    )


def outputs(*vectors):
    """Multi-ACCDOA outputs for one frame in which class b is silent."""
    return torch.stack([torch.tensor(np.array(vectors)).float(), torch.zeros(3, 3)])[None, None]


A, B, C = unit(0, 0), unit(90, 0), unit(180, 0)


@pytest.mark.parametrize(
    ("azimuths", "tracks", "right"),
    [
        ([0], [A, A, A], True),
        ([0, 90], [B, A, B], True),
        ([0, 90], [A, A, A], False),
        ([0, 90, 180], [C, A, B], True),
        ([0, 90, 180, -90], [C, A, B], True),
        ([0, 90, 180], [A, B, B], False),
    ],
)
def test_adpit_takes_any_filling_in_which_every_source_appears(azimuths, tracks, right):
    assert (head("multi-accdoa").loss(outputs(*tracks), targets(azimuths)) < 1e-9) == right


@pytest.mark.parametrize(
    ("tracks", "azimuths"),
    [
        ([A, B, 0.4 * C], [0, 90]),
        ([A, B, unit(10, 0)], [5, 90]),
        ([A, unit(24, 0), unit(12, 0)], [12]),
    ],
)
def test_close_tracks_are_one_source(tracks, azimuths):
    events = head("multi-accdoa").decode(outputs(*tracks)).to_events(TASK, 0.5)
    np.testing.assert_allclose(events.azimuth, azimuths, atol=1e-3)


@pytest.mark.parametrize("name", ["accdoa", "multi-accdoa", "two-branch"])
def test_unknown_cells_are_left_out_of_the_loss(name):
    tested = head(name, distance=True)
    raw = tested(torch.randn(1, 1, 8), None, 1).detach().requires_grad_()
    tested.loss(raw, targets([np.nan], tested.tracks)).backward()
    assert not raw.grad[0, 0, 0, :, -4:].any()
    assert raw.grad[0, 0, 1].any()
    assert tested.loss(raw, targets([0], tested.tracks, ignore=[[0, 0.1]])) == 0


def test_the_steer_head_finds_three_sources_of_one_class():
    truth = unit(np.array([10, 120, -100]), np.array([0, 30, -20]))
    owner = np.arange(64) // 4 % 3
    cells = np.concatenate([np.zeros((1, 64)), truth[owner].T * np.array([1, 0.8, 0.6])[owner]])
    steer = head("steer")
    steer.faint = 0  # untrained, it believes in none of them
    found = steer.decode(
        steer(
            torch.zeros(1, 4, 8), torch.tensor(cells).float()[None, :, None].expand(1, 4, 20, 64), 4
        )
    )
    assert (degrees_apart(found.direction[0, 2, 0].detach().numpy(), truth) < 1).all()


def test_steps_are_pooled_onto_label_frames_by_time():
    pooled = to_label_frames(torch.arange(5.0)[None, :, None], 0.04, 0.1, 2)
    assert pooled.flatten().tolist() == pytest.approx(
        [(0 + 1 + 2 / 2) / 2.5, (2 / 2 + 3 + 4) / 2.5]
    )


@pytest.mark.parametrize("length", [0.45, 0.9])
def test_a_low_threshold_finds_one_source_in_three_tracks(length):
    raw = outputs(length * A, length * unit(3, 0), 0.95 * length * A)
    assert len(head("multi-accdoa").decode(raw).to_events(TASK, 0.4)) == 1


@pytest.mark.parametrize("name", ["accdoa", "multi-accdoa", "two-branch"])
def test_a_label_without_an_elevation_does_not_teach_one(name):
    tested = head(name)
    for known, is_taught in (({}, False), ({"elevation": 0}, True)):
        raw = tested(torch.randn(1, 1, 8), None, 1).detach().requires_grad_()
        tested.loss(raw, targets([30], tested.tracks, **known)).backward()
        assert raw.grad[0, 0, 0, 0, -3:].ne(0).tolist() == [True, True, is_taught]


def test_the_steer_head_is_right_about_a_high_source_whose_label_has_only_its_azimuth():
    cells = torch.tensor(np.r_[0, unit(30, 50)]).float()[None, :, None, None].expand(1, 4, 5, 64)
    steer = head("steer").eval()
    evidence = steer(torch.zeros(1, 1, 8), cells, 1)
    alone, true, level = (steer.loss(evidence, targets([30], elevation=e)) for e in (np.nan, 50, 0))
    assert alone.item() == pytest.approx(true.item(), abs=1e-4)
    assert level > alone + 0.02


def test_short_frames_share_a_search_and_keep_their_own_activity():
    task = Task(["a"], "foa", 16000, 0.02)
    model = registry.models.create(
        "swift", task=task, backbone={"stack": 1}, head={"faint": 0, "tracks": 1}
    ).eval()
    audio = torch.from_numpy(ambix(noise(1.06, 16000), 30, 10))[None]
    with torch.no_grad():
        grouped = model(audio)
        model.head.frames_a_search = 1
        single = model(audio)
    assert grouped.activity.shape == (1, 53, 1, 1)
    assert degrees_apart(grouped.direction.numpy(), unit(30, 10)).max() < 1
    torch.testing.assert_close(grouped.activity, single.activity, atol=0.05, rtol=0)
    assert len(grouped.activity.unique()) > 40
