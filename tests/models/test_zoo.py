import itertools

import built_in
import lightning
import numpy as np
import pytest
import torch
from physics import ambix, degrees_apart, noise, unit

from seldzoo import Events, Task, UserError, registry, score
from seldzoo.batches import Batch, Targets
from seldzoo.features.looks import Looks
from seldzoo.heads import HeadInputs
from seldzoo.models.base import stages

TINY = {
    "crnn": {"channels": [8, 8], "hidden": 16, "pools": [[5, 4], [1, 4]]},
    "tcn": {"channels": [8, 8], "width": 16, "blocks": 2, "pools": [[1, 4], [1, 4]]},
    "resnet-conformer": {"channels": [8, 8, 8, 8], "width": 32, "blocks": 1},
}


def size(model):
    return sum(parameter.numel() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("name", "classes", "parameters"),
    [
        ("seldnet", 11, 513_900),
        ("seld-tcn", 11, 1_520_876),
        ("dcase-baseline", 13, 742_172),
        ("cst-former", 13, 391_733),
        ("einv2", 14, 26_218_978),
    ],
)
def test_published_parameter_counts(name, classes, parameters):
    assert size(registry.models.create(name, task=Task(range(classes), "foa"))) == parameters


def test_other_sizes():
    task = Task(range(13), "foa")
    for name, parameters in {"swift": 0.7e6, "locator": 0.11e6}.items():
        assert size(registry.models.create(name, task=task)) == pytest.approx(parameters, rel=0.07)
    conformer = registry.models.create("resnet-conformer", task=task, head={"distance": False})
    assert size(conformer) == pytest.approx(11.7e6, rel=0.01)


def tiny_scene():
    """A second of hiss from the left, then one of a tone from behind and above."""
    hiss, tone = noise(1, 16000), 0.2 * np.sin(2 * np.pi * 900 * np.arange(16000) / 16000)
    audio = np.hstack([ambix(hiss, 90, 0), ambix(tone, 180, 30)])
    audio += np.float32([noise(2, 16000, seed) / 50 for seed in range(1, 5)])
    return audio, Events(
        [0, 1],
        [1, 2],
        ["hiss", "tone"],
        azimuth=[90, 180],
        elevation=[0, 30],
        distance=1,
        duration_s=2,
    )


def one_batch(model, audio, events):
    def targets(spec):
        frames = audio.shape[1] // spec.task.frame_samples
        return Targets.of(spec.task, [spec.task.conform(events)], frames, spec.tracks)

    spec = model.data_spec()
    own = {name: targets(stage) for name, stage in spec.stages.items()}
    return Batch(torch.from_numpy(audio)[None], targets(spec), stages=own)


def overfit(model, audio, events, steps, rate=0.003):
    batch = one_batch(model, audio, events)
    model.fit_statistics(lambda: [batch])
    optimizer = torch.optim.Adam(model.parameters(), rate)
    for _ in range(steps):
        optimizer.zero_grad()
        model.loss(batch).backward()
        optimizer.step()
    return score(model.task.conform(events), model.predict(audio, 16000))["f_score"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("seldnet", {}),
        ("seld-tcn", {}),
        ("dcase-baseline", {}),
        ("resnet-conformer", {"backbone": TINY["resnet-conformer"]}),
        ("swift", {"context_s": 0}),
        ("swift", {"context_s": 0, "features": "tagged"}),
        ("cst-former", {"features": {"name": "intensity", "bands": 16}}),
        ("einv2", {"features": {"bands": 16}, "backbone": {"channels": 4}}),
    ],
)
def test_each_model_overfits_a_tiny_scene(name, options):
    torch.manual_seed(0)
    task = Task(["hiss", "tone"], "foa", 16000)
    model = registry.models.create(name, task=task, recipe={"chunk_s": 2}, **options)
    assert (
        overfit(model, *tiny_scene(), steps=50, rate=0.001 if name != "resnet-conformer" else 0.003)
        > 0.9
    )


@pytest.mark.parametrize("name", ["hierarchical", "flat"])
def test_block_models_overfit_a_tiny_scene(name):
    torch.manual_seed(0)
    task = Task(["hiss", "tone"], "foa", 16000, 1.0, {"hiss": 4, "tone": "front-back"})
    assert overfit(registry.models.create(name, task=task), *tiny_scene(), steps=50) == 1


HEADS = [
    {"name": name, "distance": distance}
    for name in ("two-branch", "accdoa", "multi-accdoa")
    for distance in (False, True)
]


@pytest.mark.parametrize(("backbone", "head"), [*itertools.product(TINY, HEADS)], ids=str)
def test_any_head_fits_any_backbone(backbone, head):
    task, (audio, events) = Task(["hiss", "tone"], "foa", 16000), tiny_scene()
    model = registry.models.create(
        "dcase-baseline", task=task, backbone={"name": backbone, **TINY[backbone]}, head=head
    )
    model.loss(one_batch(model, audio, events)).backward()
    assert all(each.grad.isfinite().all() for each in model.head.parameters())
    found = model.eval()(torch.randn(2, 4, 5001))
    assert found.direction.shape == (2, 4, 2, model.head.tracks, 3)
    assert (found.distance is not None) == head["distance"]


@pytest.mark.parametrize("causal", [True, False])
def test_a_causal_tcn_does_not_hear_the_future(causal):
    model = registry.models.create(
        "seld-tcn", task=Task(["a"], "foa", 16000), backbone={"causal": causal}
    ).eval()
    audio = torch.randn(1, 4, 16000)
    changed = torch.cat([audio[..., :8300], 5 * audio[..., 8300:]], 2)
    first, second = (model(each).direction[:, :5] for each in (audio, changed))
    assert torch.allclose(first, second, atol=1e-6) == causal


def test_swapping_at_test_time_makes_any_model_turn_with_its_input():
    torch.manual_seed(0)
    model = registry.models.create(
        "dcase-baseline",
        task=Task(["a"], "foa"),
        head="accdoa",
        test_swaps=True,
        threshold=0,
        window_s=0.5,
    )
    found = [model.predict(ambix(noise(0.5), azimuth, 20), 24000) for azimuth in (30, 120)]
    turned = unit(found[0].azimuth + 90, found[0].elevation)
    assert degrees_apart(turned, found[1].vectors).max() < 0.5


def test_a_model_converts_ambisonics_and_refuses_other_arrays():
    model = registry.models.create("seldnet", task=Task(["a"], "foa", 16000), threshold=0)
    audio = tiny_scene()[0]
    n3d = audio * np.float32([[1], [3**0.5], [3**0.5], [3**0.5]])
    np.testing.assert_allclose(
        model.predict(n3d, 16000, "foa-n3d").confidence,
        model.predict(audio, 16000).confidence,
        atol=1e-3,
    )
    with pytest.raises(UserError, match="built for foa"):
        model.predict(audio, 16000, "tetra")


@pytest.mark.parametrize("name", built_in.names("models"))
@pytest.mark.parametrize("samples", [0, 7, 30001])
def test_scraps_give_finite_results_and_silence_none(name, samples):
    localize = (
        "continuous" if "localize" not in registry.models.load(name).preferred_task({}) else 2
    )
    gate = {"gate_threshold": 0} if name == "hierarchical" else {}
    model = registry.models.create(
        name,
        task=Task(["a"], "foa", 16000 if name == "any-array" else 24000, 0.5, localize),
        threshold=0,
        **gate,
    )
    assert not len(model.predict(np.zeros((4, samples)), 48000, "foa"))
    events = model.predict(ambix(noise(samples / 48000, 48000), 0, 0), 48000, "foa")
    assert bool(len(events)) == bool(samples)
    assert np.isfinite(events.confidence).all()
    assert events.end.max(initial=0) <= np.ceil(samples / 24000) / 2


def test_models_and_data_work_under_a_plain_trainer(phone_folder):
    data = registry.data.create("recordings", root=phone_folder)
    task = Task(["speech", "other"], "phone", 16000, 1.0, {"speech": "front-back"}, "other")
    model = registry.models.create("hierarchical", task=task)
    before = [next(stage.parameters()).clone() for stage in stages(model).values()]
    trainer = lightning.Trainer(
        max_epochs=1, accelerator="cpu", logger=False, enable_progress_bar=False
    )
    trainer.fit(model, data)
    for old, stage in zip(before, stages(model).values(), strict=True):
        assert stage.standardise.is_fitted
        assert not torch.equal(old, next(stage.parameters()))
    assert "test/f_score/speech_front" in trainer.test(model, data, verbose=False)[0]


def test_track_wise_training_does_not_mind_which_track_has_a_source():
    task = Task(["a", "b"], "foa")
    head = registry.heads.create("track-wise", task=task, inputs=HeadInputs(4, None))
    events = Events([0, 0], [0.1, 0.1], ["a", "b"], azimuth=[0, 90], elevation=0)
    targets = Targets.of(task, [events], 1, 2)
    logits, vectors = 40 * torch.eye(2)[None, None] - 20, torch.eye(3)[None, None, :2]
    assert head.loss((logits, vectors), targets) < 1e-6
    assert head.loss((logits.flip(2), vectors.flip(2)), targets) < 1e-6
    # Two of three axes are off by 1, and the directions are half of the loss.
    assert head.loss((logits, vectors.flip(2)), targets).item() == pytest.approx(1 / 3, abs=1e-4)


def test_a_look_finds_a_source_and_nulls_a_louder_one():
    looks, quiet, loud = (
        Looks(Task(["a"], "foa", 16000), 5, 0.01),
        noise(1, 16000),
        10 * noise(1, 16000, 1),
    )
    loud[:6000] = 0
    field = looks.field(torch.from_numpy(ambix(quiet, 20, 30) + ambix(loud, 70, 10))[None])
    found = looks.candidates(field, 2)
    wanted = unit(np.array([20, 70]), np.array([30, 10]))
    errors = degrees_apart(found[0].numpy()[:, None], wanted)
    assert errors.min(0).max() < 2
    level, everything = looks(field, found)[0, errors[:, 0].argmin(), :2].exp().mean(2)
    assert everything[30:45].mean() > 50 * everything[2:12].mean()
    assert level[30:45].mean().item() == pytest.approx(level[2:12].mean().item(), rel=0.4)


def test_spotlight_learns_two_sounds_at_once():
    task, (audio, events) = Task(["hiss", "tone"], "foa", 16000), tiny_scene()
    audio[:, 16000:24000] += audio[:, :8000]
    events.end[0] = 1.5
    options = {"looks": 4, "context_s": 0, "recipe": {"masks": 0}}
    assert (
        overfit(registry.models.create("spotlight", task=task, **options), audio, events, 60) > 0.9
    )
