from collections import Counter

import numpy as np
import pytest
import torch
from physics import ambix, degrees_apart, delay_direction, intensity_direction, noise, plane_wave

from seldzoo import Events, Task, UserError, load_array, registry
from seldzoo.batches import Recording
from seldzoo.batches.recipe import DataSpec, Recipe
from seldzoo.data.loaders import Share, Stored
from seldzoo.io.audio import Samples

TETRAHEDRON = {
    "microphones": (0.04 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])).tolist()
}


def batches(spec, recordings, epoch=0, rank=0, ranks=1):
    stored = Stored(spec, recordings, Share(0, rank, ranks), trains=True)
    return [stored[job][0] for job in stored.jobs(epoch)]


def recording(array, audio, events, name="a"):
    return Recording(name, Samples(audio, 24000), events, load_array(array), is_trusted=True)


@pytest.mark.parametrize("array", ["foa", TETRAHEDRON], ids=["foa", "tetrahedron"])
@pytest.mark.parametrize("localize", ["continuous", 4])
def test_swapped_audio_comes_from_its_swapped_label(array, localize):
    positions, task = load_array(array).positions, Task(["a"], array, localize=localize)
    audio = (
        ambix(noise(10), 25, 15)
        if positions is None
        else plane_wave(noise(10), 24000, positions, 25, 15)
    )
    source = recording(array, audio, Events([0], [10], ["a"], azimuth=25, elevation=15))
    (batch,) = batches(DataSpec(task, Recipe(chunk_s=0.1, batch_size=100, swap=True)), [source])
    seen = set()
    for chunk, events in zip(batch.audio.numpy(), batch.targets.to_events(task), strict=True):
        heard = (
            intensity_direction(chunk)
            if positions is None
            else delay_direction(chunk, 24000, positions)
        )
        if task.is_continuous:
            assert degrees_apart(heard, events.vectors[0]) < 1
        else:
            quarter = round(np.arctan2(heard[1], heard[0]) / (np.pi / 2)) % 4
            assert events.sector[0] == ["front", "left", "back", "right"][quarter]
        seen.add(tuple((heard / np.linalg.norm(heard)).round(1)))
    assert len(seen) == (16 if positions is None else 8)


def test_stage_two_gets_true_speech_with_every_combination_equally_often():
    sectors = ["back"] * 12 + ["front"] * 4 + ["front", "back", "side"]
    starts = np.array([*range(16), 16, 16, 17])
    source = recording(
        "foa", ambix(noise(30), 0, 0), Events(starts, starts + 1, "speech", sector=sectors)
    )
    task = Task(["speech"], "foa", frame_s=1, localize="front-back")
    spec = DataSpec(task, Recipe(chunk_s=1, batch_size=999, balance=True), only_active=True)
    counts = Counter(
        tuple(sorted(events.sector))
        for events in batches(spec, [source])[0].targets.to_events(task)
    )
    assert counts == {("back",): 12, ("front",): 12, ("back", "front"): 12}


def test_chunks_line_up_with_their_labels_and_processes_share_them_out():
    audio = np.zeros((2, 24000 * 8), "float32")
    audio[:, 24000 * 3 : 24000 * 5] = 1
    audio += np.arange(audio.shape[1]) // 2400 / 1000
    sources = [recording("stereo", audio, Events([3], [5], ["a"], azimuth=0))]
    spec, starts = DataSpec(Task(["a"], "stereo"), Recipe(chunk_s=1, batch_size=4)), []
    for rank in (0, 1):
        (batch,) = batches(spec, sources, rank=rank, ranks=2)
        for chunk, events in zip(
            batch.audio[:, 0, ::2400], batch.targets.to_events(spec.task), strict=True
        ):
            assert events.frames(0.1)[1].tolist() == (chunk >= 1).nonzero().flatten().tolist()
            starts.append(chunk[0].item())
    assert len(set(starts)) == 8


def test_cached_features_are_the_models_own_and_follow_the_audio():
    model = registry.models.create("dcase-baseline", task=Task(["a"], "foa"), recipe={"chunk_s": 3})
    for seed in (0, 1):
        audio = ambix(noise(2, seed=seed), 40, 0)
        (batch,) = batches(model.data_spec(), [recording("foa", audio, Events())])
        assert batch.audio is None
        expected = model.features.extract(
            torch.from_numpy(np.pad(audio, [(0, 0), (0, 24000)]))[None]
        )
        for frames in (slice(100), slice(102, None)):
            torch.testing.assert_close(
                batch.features[:, :, frames].float(), expected[:, :, frames], atol=0.04, rtol=0
            )


def test_audio_of_several_arrays_comes_in_batches_with_the_tables_of_one():
    model = registry.models.create(
        "swift",
        task=Task(["a"], "foa"),
        any_array=True,
        recipe={"swap": True, "chunk_s": 1, "batch_size": 2},
    )
    sources = [
        recording(name, np.ones((count, 96000), "f"), Events())
        for name, count in (("stereo", 2), ("uma-8", 7))
    ]
    found = [batch for epoch in range(3) for batch in batches(model.data_spec(), sources, epoch)]
    assert {(b.audio.shape[1], b.tables["whitening"].shape[2] // 2) for b in found} == {
        (2, 2),
        (7, 7),
    }
    assert model.loss(found[0]).isfinite()


def test_a_trimmed_chunk_is_silent_and_unlabelled_at_its_ends():
    source = recording("stereo", np.ones((2, 24000 * 40), "f"), Events([0], [40], ["a"], azimuth=0))
    (batch,) = batches(DataSpec(Task(["a"], "stereo"), Recipe(trim=1)), [source])
    assert torch.equal(batch.audio[:, 0, ::2400] > 0, batch.targets.known[..., 0, 0])
    assert 0.1 <= batch.targets.known.float().mean() < 0.9


def test_another_speed_moves_pitch_and_labels_together():
    time, task = np.arange(48000) / 24000, Task(["a"], "foa", frame_s=0.01)
    tone = np.sin(2 * np.pi * 1000 * time) * ((time > 0.5) & (time < 1))
    source = recording("foa", ambix(tone, 0, 0), Events([0.5], [1], ["a"], azimuth=0, elevation=0))
    speeds = set()
    for epoch in range(6):
        (batch,) = batches(DataSpec(task, Recipe(chunk_s=2, speed=0.5)), [source], epoch)
        heard, (events,) = batch.audio[0, 0].numpy(), batch.targets.to_events(task)
        speeds.add(speed := np.abs(np.fft.rfft(heard)).argmax() / 2000)
        assert (events.start.min(), events.end.max()) == pytest.approx(
            (0.5 / speed, 1 / speed), abs=0.011
        )
    assert 1 / 1.5 <= min(speeds) < 1 < max(speeds) <= 1.5
    with pytest.raises(UserError, match="delays"):
        batches(
            DataSpec(Task(["a"], "tetra"), Recipe(speed=0.1)),
            [recording("tetra", ambix(tone, 0, 0), Events())],
        )
