import numpy as np
import pytest
import torch

import seldzoo
from seldzoo import Task, registry
from seldzoo.io.audio_files import AudioFile


def test_the_sizes_are_the_papers(phone_run):
    model = seldzoo.load(phone_run)
    parts = (model.detector, model.localizer, registry.models.create("flat", task=model.task))
    sizes = [sum(parameter.numel() for parameter in part.parameters()) for part in parts]
    assert sizes == pytest.approx([611e3, 170e3, 360e3], rel=0.01)
    assert model.task.labels == ("speech_front", "speech_back", "something_else")


@pytest.fixture
def audio(phone_folder):
    paths = sorted(phone_folder.glob("train/*.wav"))[:3]
    return torch.from_numpy(np.hstack([AudioFile(path).read() for path in paths]))[None]


def test_the_gate_equals_masking_and_spares_stage_two(phone_run, audio):
    frames = seldzoo.load(phone_run).detector(audio).activity
    surest = torch.cat([second.amax(1, keepdim=True) for second in frames.split(10, 1)], 1)
    heard = (surest.logit() - np.log(7 / 3)).sigmoid()
    speech = heard[:, :, :1]
    gate = speech.median().item() + 1e-6
    model, seen = seldzoo.load(phone_run, gate_threshold=gate), []
    everywhere = model.localizer(audio).activity
    model.localizer.features.spectra.register_forward_hook(
        lambda _, given, __: seen.append(len(given[0]))
    )
    expected = torch.cat([everywhere * (speech > gate), heard[:, :, 1:]], 2)
    torch.testing.assert_close(model(audio).activity, expected)
    assert seen == [(speech > gate).sum()]
    assert 0 < seen[0] < 24


def test_stage_two_never_runs_without_speech(phone_run, audio):
    model = seldzoo.load(phone_run, gate_threshold=1)
    model.localizer.features.spectra.register_forward_hook(lambda *_: pytest.fail("it ran"))
    assert "speech" not in model.predict(audio[0], 16000).label


def test_an_open_gate_always_gives_a_sector(phone_run, audio):
    events = seldzoo.load(phone_run, gate_threshold=0).predict(audio[0], 16000)
    assert set(events.start[events.label == "speech"]) == set(range(24))


def test_any_classes_at_their_own_resolution(cli, foa_folder):
    cli(
        "fit --model hierarchical --task.localize.speech 3 --task.localize.bell left-right --trainer.max_steps 2 --out run --data.root",
        foa_folder,
    )
    labels = (
        "speech_az000",
        "speech_az120",
        "speech_az240",
        "bell_left",
        "bell_right",
        "something_else",
    )
    assert seldzoo.load("run").task.labels == labels


@pytest.mark.parametrize("second", ["dcase-baseline", "swift"])
def test_a_frame_wise_second_stage_gives_continuous_directions(cli, foa_folder, second):
    found = cli(
        f"fit --model hierarchical --model.localizer {second} --trainer.max_steps 2 --out run --json --data.root",
        foa_folder,
    )
    assert (found["edition"], [*found["classes"]]) == ("frames", ["speech", "something_else"])
    events = seldzoo.load("run", gate_threshold=0, threshold=0).predict(
        next(foa_folder.glob("test/*.wav"))
    )
    speech = events.label == "speech"
    assert len(set(events.start[speech])) == 80
    assert np.array_equal(np.isfinite(events.azimuth), speech)


def test_a_stage_trains_alone_and_is_then_loaded_and_frozen(cli, phone_folder):
    data = f"--data.root {phone_folder} --trainer.max_steps 2"
    cli(f"fit --model block-detector --model.backbone.hidden 9 --out first {data}")
    cli(
        f"fit --model hierarchical --model.detector.checkpoint first --model.detector.frozen true --out both {data}"
    )
    torch.testing.assert_close(
        seldzoo.load("both").detector.state_dict(), seldzoo.load("first").state_dict()
    )


def test_a_stage_can_be_any_model():
    task = Task(["speech", "other"], "tetra", 24000, 1.0, {"speech": "front-back"})
    model = registry.models.create(
        "hierarchical", task=task, detector="dcase-baseline", threshold=0, gate_threshold=0
    )
    assert len(model.predict(np.random.default_rng(0).normal(size=(4, 36000)), 24000)) == 2 * 3
