"""ONNX Runtime in the place of torch: the shipped graphs, exports, and what streams hand out."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import soundfile
from golden.hearing import RATE, RING, scene
from physics import ambix, noise

import seldzoo
from seldzoo import Events, UserError, load_array
from seldzoo.cli import main
from seldzoo.events.changes import OpenSounds
from seldzoo.inference.locating import Memory
from seldzoo.scenes.banks import EMBEDDED

RING_ARRAY = {"microphones": RING.tolist()}
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "lightning", "torchmetrics", "wandb", "matplotlib"]))
from seldzoo.cli import run
run()
"""


def agreement(first, second):
    return seldzoo.score(first, second, threshold=3, average="micro")["f_score"]


@pytest.fixture(scope="module")
def models():
    return [seldzoo.load("any-array", runtime=each) for each in ("onnx", "torch")]


@pytest.mark.parametrize("name", ["foa", "hoa2", "ortf", "tetra", "uma-8"])
def test_the_shipped_locator_graphs_have_the_shipped_weights(name, models):
    """If this fails after a training, run checkpoints/any-array/make_graphs.py."""
    array, sound = load_array(name), noise(2, RATE) * (np.arange(2 * RATE) % 5000 < 3000)
    gains = array.response([[40, 10]], np.fft.rfftfreq(len(sound), 1 / RATE))[0]
    audio = np.fft.irfft(np.fft.rfft(sound) * gains) + np.random.default_rng(0).normal(
        0, 0.01, (array.channels, 2 * RATE)
    )
    audio, results = np.pad(audio, ((0, 0), (8000, 0))).astype("float32"), []
    for locator in (model.runner().locator for model in models):
        with locator.running():
            cells = locator.extract(audio, tables := locator.tables(array))
            first, past = locator.locate(cells[None, :, :15], np.arange(15), tables, Memory())
            later, _ = locator.locate(cells[None, :, 15:], np.arange(8), tables, past)
        results.append([cells, first.activity, later.activity, later.direction[..., 0, :]])
    assert results[0][2].max() > 0.5
    for found, wanted in zip(*results, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-3)


def test_the_shipped_tagger_graph_and_facts_are_the_models(models):
    graph, module = (model.namer().tagger for model in models)
    audio = scene("foa")[0, 11000:52001]
    np.testing.assert_allclose(graph(audio), module(audio), atol=1e-4)
    np.testing.assert_allclose(graph.embed(audio), module.embed(audio), atol=1e-3)
    assert ([*graph.classes], graph.threshold) == ([*module.classes], module.threshold)
    assert (models[0].task, models[0].threshold) == (models[1].task, models[1].threshold)


def test_both_runtimes_hear_the_same(models):
    found = [model.predict(scene("ring"), RATE, RING_ARRAY) for model in models]
    assert len(found[0]) > 100
    assert agreement(*found) > 0.995


def test_commands_run_without_torch_or_say_how_to_get_it():
    def run(line, **more):
        command = [sys.executable, "-c", WITHOUT_TORCH, *line.split()]
        return subprocess.run(command, capture_output=True, **more)

    soundfile.write("a.wav", (audio := scene("foa")[:, : 6 * RATE]).T, RATE)
    assert (
        b"speech"
        in run("predict a.wav --array foa --report --separate --out out", check=True).stdout
    )
    assert Path("out/a.html").exists()
    assert Path("out/a/track0.flac").exists()
    line = f"stream --array foa --rate {RATE} --encoding f32le"
    assert b"speech" in run(line, input=audio.T.tobytes(), check=True).stdout
    for line in (
        "fit --model swift",
        "predict a.wav --checkpoint swift-foa",
        "predict a.wav --array foa --plot",
    ):
        refused = run(line)
        assert (refused.returncode, b"pip install ." in refused.stderr) == (2, True), line
        assert b"Traceback" not in refused.stderr


@pytest.fixture(scope="module")
def small_export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "ring.json").write_text(json.dumps(RING_ARRAY))
    soundfile.write(folder / "ring.wav", scene("ring").T, RATE)
    line = (
        f"export --checkpoint any-array --array {folder}/ring.json --int8 --audio {folder}/ring.wav"
    )
    assert main([*line.split(), "--out", str(folder / "a.onnx")]) == 0
    return folder / "a.onnx"


def test_an_int8_export_is_small_and_hears_as_the_model_does(small_export, models):
    audio, model = scene("ring"), seldzoo.load(small_export)
    weights = sum(each.numel() for each in models[1].parameters())
    beams = models[1].tables(model.task.array)["beams"].numel()
    assert small_export.stat().st_size < 1.25 * (weights + beams)
    assert agreement(models[0].predict(audio, RATE, RING_ARRAY), model.predict(audio, RATE)) > 0.85
    activity, _ = onnxruntime.InferenceSession(small_export).run(
        None, {"audio": audio[None, :, : 3 * RATE]}
    )
    assert model.task.labels[activity[0, 15].max(1).argmax()] == "speech"
    with pytest.raises(UserError, match="built for"):
        model.predict(scene("foa"), RATE, "foa")


def test_telemetry_is_off_before_a_file_is_opened(small_export, monkeypatch):
    calls, session = [], onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("off"))
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda *given: calls.append("opened") or session(*given)
    )
    seldzoo.load(small_export)
    assert calls[:2] == ["off", "opened"]


def test_a_changed_or_foreign_file_is_refused(small_export):
    content = bytearray(small_export.read_bytes())
    content[len(content) // 2] ^= 1
    for name, data, cause in (
        ("a.onnx", content, "changed since|damaged"),
        ("b.ONNX", b"text", "no export"),
    ):
        Path(name).write_bytes(data)
        with pytest.raises(UserError, match=f"{name}: .*({cause})"):
            seldzoo.load(name)


def test_an_export_serves_predict_stream_and_test(cli, foa_folder):
    cli("export --checkpoint srp-phat --array foa --out a.onnx")
    exported, model = seldzoo.load("a.onnx"), seldzoo.load("srp-phat")
    audio = np.tile(scene("foa"), 7)  # longer than the graph is given at once
    assert agreement(model.predict(audio, RATE, "foa"), exported.predict(audio, RATE)) > 0.999
    streams = (seldzoo.Stream(each, RATE, "foa") for each in (model, exported))
    assert agreement(*(each.push(audio[:, : 4 * RATE]) for each in streams)) > 0.95
    Path("test").mkdir()
    for path in foa_folder.glob("test/*.wav"):
        Path("test", path.name).symlink_to(path)
        seldzoo.read_events(path.with_suffix(".csv")).replace(label="sound").write(
            f"test/{path.stem}.csv"
        )
    line = "test --data.root test --data.array foa --json --checkpoint"
    scores = [cli(line, each)["f_score"] for each in ("a.onnx", "srp-phat")]
    assert scores[0] == pytest.approx(scores[1], abs=0.005)
    assert scores[0] > 0.2


def test_a_stream_that_keeps_its_state_ignores_block_sizes_and_does_not_grow(models):
    audio, results = scene("ring"), []
    for size in (777, audio.shape[1]):
        stream = seldzoo.Stream(models[0], RATE, RING_ARRAY, 0.3)
        tables = [stream.push(audio[:, at : at + size]) for at in range(0, audio.shape[1], size)]
        results.append(Events.concatenate([*tables, stream.close()]))
    assert stream.latency_s == pytest.approx(0.3)
    assert [*results[0]] == [*results[1]]
    whole = models[0].predict(audio, RATE, RING_ARRAY)
    unnamed = (each.replace(label="sound") for each in (whole, results[0]))
    assert seldzoo.score(*unnamed)["f_score"] > 0.85
    kept = [each.shape for each in stream._state]
    stream.push(audio)
    assert [each.shape for each in stream._state] == kept


def test_each_sound_starts_and_ends_once():
    frames = np.array([0, 1, 2, 6, 7, 12, 1])
    labels = ["other", "dog", "dog", "dog", "cat", "cat", "bell"]
    rows = Events(frames / 10, (frames + 1) / 10, labels, azimuth=0, track=[0] * 6 + [1])
    rows, sounds = rows[np.argsort(frames, kind="stable")], OpenSounds()
    found = sounds.changes(rows[:5], 0.7) + sounds.changes(rows[5:], np.inf)
    assert [(e["event"], e["track"], e["label"], e["start"], e.get("end")) for e in found] == [
        ("start", 0, "other", 0, None),
        ("start", 1, "bell", 0.1, None),
        ("end", 1, "bell", 0.1, 0.2),
        ("end", 0, "dog", 0, 0.8),
        ("start", 0, "cat", 1.2, None),
        ("end", 0, "cat", 1.2, 1.3),
    ]


def test_a_stream_records_each_source_alone(cli, monkeypatch):
    voices = [soundfile.read(EMBEDDED / f"sounds/test/speech/cori0{n}.ogg")[0] for n in (1, 2)]
    voices = [
        np.pad(np.resize(0.3 * voice, 3 * RATE), pad)
        for voice, pad in zip(voices, [(8000, 24000), (24000, 8000)], strict=True)
    ]
    audio = ambix(voices[0], 40, 0) + ambix(voices[1], -100, 10)
    audio += np.random.default_rng(0).normal(0, 0.001, audio.shape)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(audio.T.tobytes())))
    line = f"stream --array foa --rate {RATE} --encoding f32le --events --separate --out out"
    changes = [*map(json.loads, cli(line).splitlines())]
    assert [each["event"] for each in changes].count("end") == len(changes) / 2 >= 2
    both = slice(2 * RATE, 3 * RATE + 8000)
    for track, voice in enumerate(voices):
        signal = soundfile.read(f"out/track{track}.flac")[0]
        assert len(signal) == len(voice)
        assert np.std((signal - voice)[both]) < 0.5 * np.std((audio[0] - voice)[both])
    assert main(line.split()) == 2  # which would replace that recording
