import io
import json
import sys
from pathlib import Path
from unittest.mock import create_autospec

import built_in
import numpy as np
import onnxruntime
import pytest
import torch
from physics import ambix, degrees_apart, noise, plane_wave, unit

import seldzoo
from seldzoo import Events, Task, load_array, registry
from seldzoo.batches.recipe import evaluating
from seldzoo.convert.onnx import export
from seldzoo.inference import Runner
from seldzoo.io.audio import Samples
from seldzoo.io.audio_files import AudioFile
from seldzoo.models.running import ModuleDetector

SMALL = {
    "einv2": {"backbone": {"channels": 4}},
    "cst-former": {"backbone": {"blocks": 1}},
    "resnet-conformer": {"backbone": {"blocks": 1}},
    "seld-tcn": {"backbone": {"blocks": 2}},
}


def sample_model(name, phone_run):
    if name == "hierarchical":
        return seldzoo.load(phone_run)
    if name == "any-array":
        return seldzoo.load(name)
    blocks = registry.models.load(name).task_defaults.get("frame_s") == 1
    task = Task(
        ["a"] if name in ("srp-phat", "locator") else ["a", "b"],
        "foa" if name in ("spotlight", "einv2") else "tetra",
        16000,
        *((1.0, 2) if blocks else ()),
    )
    options = {} if name in ("srp-phat", "locator", "any-array") else {"window_s": 1}
    return registry.models.create(name, task=task, **options, **SMALL.get(name, {})).eval()


@pytest.mark.parametrize("name", built_in.names("models"))
def test_an_export_equals_the_model_at_any_length(name, phone_run, phone_folder):
    torch.manual_seed(0)
    model = sample_model(name, phone_run)
    export(model, "a.onnx")
    session = onnxruntime.InferenceSession("a.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == list(
        model.task.labels
    )
    recorded = AudioFile(sorted(phone_folder.glob("test/*.wav"))[0]).read()[
        : model.task.array.channels
    ]
    for samples in (9001, 100_000):
        audio = recorded[:, :samples]
        runner = Runner(ModuleDetector(model)) if name == "locator" else model.runner()
        ((frames, detections),) = runner.scan(model.task, Samples(audio, 16000))
        expected = [each for each in detections if each is not None]
        for found, wanted in zip(session.run(None, {"audio": audio[None]}), expected, strict=True):
            np.testing.assert_allclose(found, wanted[:, : len(frames)], atol=1e-3)


@pytest.mark.parametrize("array", ["foa", "respeaker-hat", "matrix-creator"])
def test_srp_phat_finds_two_sources_on_any_array(array):

    positions, places = load_array(array).positions, [(40, 0), (-100, 0)]
    # Talkers rarely share a time-frequency cell; these take turns every 50 ms.
    sounds = [noise(2, 16000, at) * (np.arange(32000) // 800 % 2 == at) for at in (0, 1)]
    heard = [
        ambix(s, *p) if positions is None else plane_wave(s, 16000, positions, *p)
        for s, p in zip(sounds, places, strict=True)
    ]
    found = seldzoo.load("srp-phat").predict(sum(heard), 16000, array).merged()
    assert len(found) == 2
    assert degrees_apart(unit(np.sort(found.azimuth), 0), unit(np.array([-100, 40]), 0)).max() < 7


@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_stream_gives_the_same_for_any_blocks_and_keeps_its_latency(rate):
    positions = load_array("uma-8").positions
    audio = plane_wave(noise(2.03, rate), rate, positions, 70, 20)
    model, results = seldzoo.load("srp-phat"), []
    for size in (317, len(audio[0])):
        stream, tables = seldzoo.Stream(model, rate, "uma-8"), []
        for start in range(0, audio.shape[1], size):
            tables.append(stream.push(audio[:, start : start + size]))
            assert size > 317 or (start / rate - tables[-1].start <= stream.latency_s + 1e-9).all()
        results.append(Events.concatenate([*tables, stream.close()]))
    assert stream.latency_s <= 0.5
    for events in results:
        whole = model.predict(audio, rate, "uma-8")
        assert len(whole) >= 20
        np.testing.assert_allclose(
            [events.start, events.azimuth, events.track],
            [whole.start, whole.azimuth, whole.track],
            atol=1e-3,
        )


def test_stream_reads_pcm_and_writes_json_lines(cli, phone_run, phone_folder, monkeypatch):
    audio = AudioFile(next(phone_folder.glob("test/*.wav"))).read()
    monkeypatch.setattr(
        sys,
        "stdin",
        io.TextIOWrapper(io.BytesIO((audio.T * 32768).astype("<i2").tobytes() + b"\0")),
    )
    rows = [
        json.loads(line)
        for line in cli(
            f"stream --checkpoint {phone_run} --rate 16000 --model.gate_threshold 0"
        ).splitlines()
    ]
    assert {row["start"] for row in rows if row["label"] == "speech"} == set(range(8))


def test_predict_draws_and_writes_audacity_labels(cli, foa_folder):
    audio = next(foa_folder.glob("test/*.wav"))
    cli(f"predict {audio} --checkpoint srp-phat --array foa --plot --format audacity --out out")
    assert Path(f"out/{audio.stem}.png").read_bytes().startswith(b"\x89PNG")
    start, end, text = Path(f"out/{audio.stem}.txt").read_text().splitlines()[0].split("\t")
    assert float(start) < float(end)
    assert text.startswith("sound az ")


def test_only_a_scheme_reaches_a_hub(phone_run, monkeypatch):
    asked = []

    def download(*names, revision):
        asked.append((*names, revision))
        return phone_run / "model.safetensors"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(seldzoo.UserError, match="no such checkpoint"):
        seldzoo.load("owner/name")
    assert seldzoo.load("hf://owner/name@v1").spec["name"] == "hierarchical"
    assert asked == [("owner/name", "model.safetensors", "v1")]


def test_a_wandb_artifact_is_fetched_by_its_name(phone_run, monkeypatch):
    import wandb

    # Stand-ins with the real signatures, so that a call that W&B would refuse fails here.
    api, artifact = (create_autospec(kind, instance=True) for kind in (wandb.Api, wandb.Artifact))
    api.artifact.return_value, artifact.digest = artifact, "abc"
    artifact.get_entry.return_value.download.return_value = str(phone_run / "model.safetensors")
    monkeypatch.setattr(wandb, "Api", lambda: api)
    assert seldzoo.load("wandb://me/project/model:v1").spec["name"] == "hierarchical"
    api.artifact.assert_called_once_with("me/project/model:v1", type="model")


@pytest.mark.parametrize("name", ["steered", "beams"])
def test_a_stream_that_keeps_its_features_hears_each_window_whole(name):
    torch.manual_seed(0)
    model = registry.models.create(
        "swift", task=Task(["a"], "foa", 16000), features=name, head={"faint": 0}
    ).eval()
    audio = torch.from_numpy(ambix(noise(5, 16000), 20, 10))
    # With one clean source, what is left for further tracks would be rounding error.
    audio += 0.03 * torch.randn_like(audio)
    model.threshold, model.streaming = 0, (3.0, 0.5)
    stream = seldzoo.Stream(model, 16000, "foa", latency_s=0.4)
    found, window = stream.push(audio.numpy()), stream.window
    with evaluating(model):
        features = model.extract(audio[None])
        expected = model.decode(
            features[:, :, -window.length * model.hops :], window.length, window.reported
        )
    confidences = expected.to_events(model.task, 0).confidence
    np.testing.assert_allclose(found.confidence[found.start > 4.55], confidences, atol=1e-4)


def test_batches_that_run_side_by_side_give_the_same_events_in_order(threads):
    model, hiss = seldzoo.load("any-array", threshold=0.1), noise(1, 16000)
    places = np.arange(0, 360, 18)
    audio = np.hstack([np.pad(ambix(hiss, at, 10), ((0, 0), (0, 96000))) for at in places])
    audio += np.random.default_rng(0).normal(0, 0.001, audio.shape)
    with threads(1):
        alone = model.predict(audio, 16000, "foa")
    with threads(3):
        together = model.predict(audio, 16000, "foa")
        assert torch.get_num_threads() == 3
    assert alone.start[-1] > 2 * model.runner().locator.batch_s
    assert (np.diff(together.start) >= 0).all()
    assert seldzoo.score(alone, together, threshold=0.1, average="micro")["f_score"] > 0.99


def test_predict_heeds_a_forward_of_ones_own():
    class Deaf(registry.models.load("swift")):
        def forward(self, *given):
            return super().forward(*given).map(torch.zeros_like)

    audio, task = ambix(noise(1, 24000), 0, 0), Task(["a"], "foa")
    assert len(registry.models.create("swift", task=task, threshold=0).predict(audio, 24000))
    assert not len(Deaf(task, threshold=0).predict(audio, 24000))
