"""Comparing runs, thresholds for each class, ensembles, dense outputs and the STARSS23 recipe."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import yaml
from physics import ambix, noise, unit
from scipy import stats

import seldzoo
from seldzoo import Detections, Events, Task, UserError
from seldzoo.cli import main
from seldzoo.inference import Window


def saved_run(name, seed, rate, by_recording, recordings="same"):
    """A run whose F is the mean of these values."""
    Path(name).mkdir()
    options = {
        "model": {"name": "swift", "recipe": {"learning_rate": rate, "epochs": 3}},
        "seed": seed,
    }
    left_out = (by_recording.sum() - by_recording) / (len(by_recording) - 1)
    Path(name, "config.yaml").write_text(yaml.safe_dump(options))
    Path(name, "metrics.json").write_text(
        json.dumps({"edition": "frames", "test/f_score": by_recording.mean()})
    )
    Path(name, "jackknife.json").write_text(
        json.dumps({"recordings": recordings, "f_score": left_out.tolist()})
    )


def test_the_interval_of_a_mean_is_the_paired_t_tests(cli):
    first, other = np.random.default_rng(0).uniform(0.4, 0.6, (2, 12))
    saved_run("a", 0, 0.1, first)
    saved_run("b", 0, 0.2, other + first / 2)
    saved_run("c", 0, 0.3, other, "others")
    a, b, c = cli("compare a b c --json")["groups"]
    assert a["options"] == {"model.recipe.learning_rate": 0.1}
    wanted = stats.ttest_rel(other + first / 2, first).confidence_interval()
    assert b["figures"]["f_score"]["interval"] == pytest.approx([*wanted])
    assert c["figures"]["f_score"]["interval"] is None


def test_seeds_are_grouped_and_widen_the_interval_as_in_welchs_test(cli):
    values = {0.1: [0.5, 0.52, 0.57], 0.2: [0.6, 0.7]}
    for rate, own in values.items():
        for seed, value in enumerate(own):
            saved_run(f"r{rate}-{seed}", seed, rate, np.full(5, value))
    folders = sorted(Path().iterdir())
    first, second = (
        each["figures"]["f_score"] for each in cli("compare --json", *folders)["groups"]
    )
    assert (first["mean"], first["spread"]) == pytest.approx((0.53, 0.0360555))
    wanted = stats.ttest_ind(values[0.2], values[0.1], equal_var=False).confidence_interval()
    assert second["interval"] == pytest.approx([*wanted])
    assert "53.0 ± 3.6" in cli("compare --plot a.png", *folders)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_a_layouts_blind_spot_counts_against_it(cli):
    Path("line.yaml").write_text(
        json.dumps({"microphones": [[0, y, 0] for y in (-0.06, -0.02, 0.02, 0.06)]})
    )
    line = "compare line.yaml respeaker-hat --json --minutes 1 --scene.elevation_deg 0,0 --scene.max_sources 1"
    around, ahead = (cli(line + more)["arrays"] for more in ("", " --scene.azimuth_deg=-50,50"))
    assert "front from back" in around[0]["blind_spot"]
    assert around[0]["f_score"] + 0.15 < min(around[1]["f_score"], ahead[0]["f_score"])


class Loudness(seldzoo.Model):
    """Class `a` is as likely as channel 0 is high, and `b` as channel 1 is."""

    def __init__(self, task, azimuths: tuple[float, ...] = (0.0,), gain: float = 1.0, **options):
        super().__init__(task, **options)
        self.azimuths, self.gain, self.unused = azimuths, gain, torch.nn.Parameter(torch.zeros(1))
        self.window = Window(7 * len(azimuths))

    def forward(self, audio):
        levels = audio[:, :2].unflatten(2, (-1, self.task.frame_samples)).amax(3).transpose(1, 2)
        if self.task.classes[0] == "b":
            levels = levels.flip(2)
        activity = self.gain * levels[..., None].expand(-1, -1, -1, len(self.azimuths))
        return Detections(
            activity,
            torch.tensor(unit(np.array(self.azimuths), 0)).float().expand(*activity.shape, 3),
        )

    def loss(self, batch):
        return self.unused.square().sum()


def steps(*levels):
    """A second for each pair of levels."""
    audio = np.repeat(np.pad(levels, ((0, 0), (0, 2))).T, 8000, 1)
    return (
        audio * (np.arange(audio.shape[1]) % 2)
        + noise(len(levels), 8000, [*map(hash, map(sum, levels))]) / 1000
    )


def test_thresholds_come_from_validation_and_travel_with_the_checkpoint():
    for split, faint in (("train", 0.9), ("val", 0.3), ("test", 0.14)):
        Path("data", split).mkdir(parents=True)
        for at in range(6):
            soundfile.write(
                f"data/{split}/{at}.wav", steps((faint + at / 999, 0.2), (0.12, 0.8)).T, 8000
            )
            Events([0, 1], [1, 2], ["a", "b"], azimuth=0, elevation=0).write(
                f"data/{split}/{at}.csv"
            )
    data = {"root": "data", "array": "foa", "trust_array": True}
    run = seldzoo.fit({"name": Loudness, "recipe": {"epochs": 1}}, data, report=False)
    assert run.scores["classes"]["a"]["f_score"] == 0  # which the test split would have mended

    def labels(model):
        return set(model.predict(steps((0.3, 0.3)), 8000, trust_array=True).label)

    model = seldzoo.load(run.folder, Loudness)
    assert labels(model) == {"a"}
    assert set(seldzoo.Stream(model, 8000, trust_array=True).push(steps((0.3, 0.3))).label) == {"a"}
    assert labels(seldzoo.load(run.folder, Loudness, threshold=0.5)) == set()
    model.threshold = 0.25
    assert labels(model) == {"a", "b"}
    assert len(json.loads((run.folder / "jackknife.json").read_text())["f_score"]) == 6


def test_an_ensemble_matches_labels_and_tracks_before_it_averages():
    from seldzoo.models.ensemble import Ensemble

    first = Loudness(Task(["a", "b"], "foa", 8000), (10.0, 100.0))
    second = Loudness(Task(["b", "a"], "foa", 8000), (110.0, 20.0, -90.0), threshold=0.3)
    events = Ensemble([first, second]).predict(steps((0.6, 0.1)), 8000, trust_array=True)
    assert set(events.label) == {"a"}
    assert sorted(set(events.azimuth.round())) == [15, 105]  # the third has 0.3, under the mean 0.4
    np.testing.assert_allclose(events.confidence, 0.6, atol=0.01)
    with pytest.raises(UserError, match="same classes"):
        Ensemble([first, Loudness(Task(["a", "c"], "foa", 8000))])


def test_several_checkpoints_give_the_mean_of_their_dense_outputs(cli, foa_folder, capsys):
    audio, names = next(foa_folder.glob("test/*.wav")), ["swift-foa", "seldnet-foa"]
    for out, chosen in (("a", names[:1]), ("b", names[1:]), ("both", names)):
        cli(f"predict {audio} --dense --out {out}", *(f"--checkpoint={each}" for each in chosen))
    a, b, both = (np.load(f"{out}/{audio.stem}.npz") for out in ("a", "b", "both"))
    assert both["direction"].shape == (80, 11, 3, 3)
    total = a["activity"].sum(2) + b["activity"].sum(2)
    np.testing.assert_allclose(both["activity"].sum(2), total / 2, atol=0.02)
    assert (a["activity"] > 0.35).sum() == len(seldzoo.read_events(f"a/{audio.stem}.csv")) > 0
    assert main(["fit", *(f"--checkpoint={each}" for each in names)]) == 2
    assert "given twice" in capsys.readouterr().err


def test_the_starss23_recipe_cuts_its_sounds_from_training_rooms_alone(capsys):
    rooms = {"train-tau/fold3_room4": 0, "train-tau/fold3_room6": 0, "test-tau/fold4_room2": 12}
    for seed, (room, first) in enumerate(rooms.items()):
        for folder in ("foa", "metadata"):
            Path(f"data/{folder}_dev/dev-{room}").parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(
            f"data/foa_dev/dev-{room}_mix001.wav", ambix(noise(8, seed=seed), 30, 0).T, 24000
        )
        rows = [
            f"{frame},{first if frame < 40 else 1},0,30,0,150"
            for frame in range(80)
            if frame % 10 < 7
        ]
        Path(f"data/metadata_dev/dev-{room}_mix001.csv").write_text("\n".join(rows))
    recipe = runpy.run_path(str(Path(__file__).parents[2] / "recipes/starss23.py"))
    recipe["main"](["data", "--out", "out", "--minutes", "0.5", "--epochs", "1", "1"])
    assert {each.name for each in Path("out/sounds").iterdir()} == {"female_speech", "male_speech"}
    assert yaml.safe_load(Path("out/tuned/config.yaml").read_text())["model"]["recipe"]["swap"]
    assert "edition 2023" in capsys.readouterr().out
