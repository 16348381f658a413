import os
import pickle
from pathlib import Path

import built_in
import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

import seldzoo
from seldzoo import Events, Task, UserError, load_array, registry
from seldzoo.convert.official import import_weights
from seldzoo.heads import Targets
from seldzoo.io.migrations import without_recipes
from seldzoo.models.saving import save
from seldzoo.training.transfer import transfer

ARRAY = {"microphones": [[0.03, 0, 0], [-0.03, 0, 0], [0, 0.03, 0]], "turn": {"yaw": 10}}


@pytest.mark.parametrize("name", built_in.names("models"))
def test_a_saved_model_needs_nothing_but_its_file(name):
    task = Task(
        ["speech", "b"], ARRAY, 16000, 0.5, {"speech": "front-back"}, "b", {"speech": ["talk"]}
    )
    task = task.replace(localize="continuous") if name in ("any-array", "spotlight") else task
    task = task.replace(array="foa") if name in ("einv2", "spotlight") else task
    model, audio = (
        registry.models.create(name, task=task, threshold=0.25).eval(),
        torch.randn(2, task.array.channels, 9000),
    )
    save(model, "a.safetensors")
    restored = seldzoo.load("a.safetensors")
    assert restored.task == task
    assert without_recipes(restored.spec) == without_recipes(model.spec)
    torch.testing.assert_close(restored(audio), model(audio))


@given(place=st.floats(0, 1), bit=st.integers(0, 7), in_header=st.booleans())
def test_a_changed_bit_is_noticed(phone_run, tmp_path_factory, place, bit, in_header):
    content = bytearray((phone_run / "localizer.safetensors").read_bytes())
    reach = int.from_bytes(content[:8], "little") if in_header else len(content) - 1
    content[int(place * reach)] ^= 1 << bit
    (path := tmp_path_factory.getbasetemp() / "changed").write_bytes(content)
    with pytest.raises(UserError, match="damaged"):
        seldzoo.load(path)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_no_file_can_run_code():
    Path("a.pickle").write_bytes(pickle.dumps(Trap()))
    torch.save({"fnn_list.1.weight": Trap()}, "a.h5")
    for path in map(Path, ("a.pickle", "a.h5")):
        with pytest.raises(UserError, match="no seldzoo checkpoint"):
            seldzoo.load(path)
        with pytest.raises(UserError, match="no state dict"):
            import_weights(path, load_array("foa"), None)
    assert not Path("sprung").exists()


def test_fine_tuning_keeps_the_outputs_of_classes_that_stay():
    source, target = (
        registry.models.create("dcase-baseline", task=Task(each, "foa")).eval()
        for each in ("abc", "cxa")
    )
    assert transfer(source, target) == (["Outputs kept: c, a. New: x."], False)
    audio = torch.randn(1, 4, 12000)
    torch.testing.assert_close(
        target(audio).direction[:, :, [2, 0]], source(audio).direction[:, :, [0, 2]]
    )


def test_fine_tuning_on_another_array_rebuilds_only_what_does_not_fit():
    source, target = (
        registry.models.create("dcase-baseline", task=Task("a", each)) for each in ("foa", "tetra")
    )
    assert transfer(source, target)[0] == [
        "Rebuilt, because they do not fit: backbone.front.0.conv, standardise."
    ]
    assert torch.equal(source.head.output.weight, target.head.output.weight)


def test_imported_weights_give_the_official_output_and_loss(shared, cli):
    folder = shared / "conformance/baseline"
    weights, expected = (
        folder / "3_1_dev_split0_multiaccdoa_foa_model.h5",
        np.load(folder / "network.npz"),
    )
    cli(f"import {weights} --array foa --statistics-from {folder} --out a.safetensors")
    model = seldzoo.load("a.safetensors")
    stored = np.load(folder / "features.npz")
    features = np.concatenate([stored["log_mel"], stored["intensity"]])
    np.testing.assert_allclose(model.standardise.mean, features.mean(1, keepdims=True), atol=1e-3)
    np.testing.assert_allclose(model.standardise.std, features.std(1, keepdims=True), rtol=1e-3)

    model.standardise.mean, model.standardise.std = (
        torch.from_numpy(expected[key]) for key in ("mean", "std")
    )
    caught = []
    model.head.register_forward_hook(lambda _, __, outputs: caught.append(outputs.detach()))
    model(torch.from_numpy(soundfile.read(folder / "clip.wav", dtype="float32")[0].T)[None])
    np.testing.assert_allclose(caught[0][0].permute(0, 2, 3, 1), expected["output"], atol=1e-4)

    frame, label, _, *xyz, metres = expected["labels"].T
    events = Events(
        frame / 10,
        (frame + 1) / 10,
        np.array(model.task.classes)[label.astype(int)],
        elevation=0,
        distance=metres,
    )
    targets = Targets.of(model.task, [events.with_vectors(np.stack(xyz, 1))], 50, 3)
    assert model.head.loss(caught[0], targets).item() == pytest.approx(
        expected["adpit_loss"], rel=1e-5
    )


@pytest.mark.parametrize("seconds", [20, 70])
def test_the_official_floor_follows_the_peak_of_the_whole_recording(seconds, threads):
    features = {"name": "log-mel", "floor": "recording"}
    model = registry.models.create("dcase-baseline", task=Task("a", "stereo"), features=features)
    audio = np.random.default_rng(0).normal(size=(2, 24000 * seconds)) * 1e-5
    audio[:, -24000:] *= 1e5
    seen = []
    model.standardise.register_forward_hook(lambda _, given, __: seen.append(given[0]))
    with threads(1):  # so that the batches are seen in order
        model.predict(audio, 24000)
    whole = model.features(torch.from_numpy(audio).float()[None])
    torch.testing.assert_close(
        torch.cat(seen).transpose(0, 1).flatten(1, 2), whole[0], atol=1e-3, rtol=0
    )


def test_a_small_file_cannot_ask_for_a_huge_model():
    model = registry.models.create("seldnet", task=Task("a", "foa"))
    model.spec["backbone"] |= {"hidden": 4096, "layers": 16}
    save(model, "a")
    with pytest.raises(UserError, match="do not fit"):
        seldzoo.load("a")
