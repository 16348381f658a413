import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import seldzoo
from seldzoo import UserError
from seldzoo.models import Network
from seldzoo.training.callbacks import Phase
from seldzoo.training.trainer import make_trainer


def history(folder):
    with open(Path(folder, "history.csv")) as file:
        return list(csv.DictReader(file))


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def same_weights(*folders):
    first, second = (seldzoo.load(folder).state_dict() for folder in folders)
    return all(torch.equal(first[key], second[key]) for key in first)


def test_the_run_folder(phone_run):
    files = {
        "config.yaml",
        "model.safetensors",
        "metrics.json",
        "history.csv",
        "report.html",
        "state",
    }
    assert files <= {path.name for path in phone_run.iterdir()}
    assert {"test/f_score", "test/f_score/speech_front", "test/localizer/f_score"} <= metrics(
        phone_run
    ).keys()
    assert [row["stage"] for row in history(phone_run)] == ["detector"] * 6 + ["localizer"] * 6


def test_the_saved_stage_is_the_best_on_speech_f1(cli, phone_run, phone_folder):
    Path("data/test").mkdir(parents=True)
    for path in (phone_folder / "val").iterdir():
        Path("data/test", path.name).symlink_to(path)
    found = cli(
        f"test --checkpoint {phone_run}/detector.safetensors --data recordings --data.root data --data.array phone --json"
    )
    assert found["f_score/speech"] == max(
        float(row["val/f_score/speech"] or 0) for row in history(phone_run)[:6]
    )


@pytest.mark.parametrize("kind", ["blocks", "frames on a flat array"])
def test_test_equals_predict_followed_by_score(cli, phone_run, phone_folder, kind):
    run, folder, more = phone_run, phone_folder, "--model.threshold 0.3 --model.gate_threshold 0.1"
    if kind != "blocks":
        run, folder, more = "run", Path("data"), "--model.threshold 0.1"
        cli("simulate --array respeaker-usb --out data --minutes 1 --scene.duration_s 5")
        cli("fit --model swift --data.root data --trainer.max_epochs 4 --out run")
    tested = cli(f"test --checkpoint {run} --data recordings --data.root {folder} {more} --json")
    cli(f"predict {folder}/test --checkpoint {run} --out predicted {more}")
    scored = cli(f"score {folder}/test predicted --json")
    assert tested["f_score"] > 0
    for key in ("edition", "f_score", "accuracy", "precision", "recall", "error_rate", "doa_error"):
        assert scored.get(key) == pytest.approx(tested.get(key), abs=1e-4)


def test_the_seed_decides_the_run(phone_folder):
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        seldzoo.fit(
            "hierarchical",
            {"root": phone_folder},
            trainer={"max_epochs": 1},
            seed=seed,
            out=out,
            report=False,
        )
    assert same_weights("a", "b")
    assert metrics("a") == metrics("b")
    assert not same_weights("a", "c")


@pytest.mark.parametrize("stop", [("detector", 2), ("localizer", 0), ("localizer", 1)], ids=str)
def test_a_resumed_run_ends_like_an_unbroken_one(phone_folder, monkeypatch, stop):
    def fit(out, **options):
        return seldzoo.fit(
            "hierarchical",
            {"root": phone_folder},
            trainer={"max_epochs": 3},
            out=out,
            report=False,
            **options,
        )

    def interrupt(phase, trainer, *_):
        if (phase.name, trainer.current_epoch) == stop:
            raise InterruptedError

    fit("whole")
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Phase, "on_before_backward", interrupt)
        fit("broken")
    seldzoo.fit(out="broken", resume=True, report=False)
    assert same_weights("whole", "broken")
    assert [row["train/loss"] for row in history("broken")] == [
        row["train/loss"] for row in history("whole")
    ]
    with pytest.raises(UserError, match="other seed"):
        fit("broken", resume=True, seed=5)


def test_training_stops_when_validation_stalls(phone_folder):
    recipe = {"patience": 2, "learning_rate": 1e-12}
    model = {"name": "flat", "recipe": recipe, "backbone": {"batch_norm": False}}
    assert len(seldzoo.fit(model, {"root": phone_folder}, report=False).history) == 3


def test_max_time_ends_the_schedule_and_validates(foa_folder):
    model = {"name": "swift", "recipe": {"epochs": 10_000, "validate_every": 5000}}
    run = seldzoo.fit(model, {"root": foa_folder}, trainer={"max_time": 1}, report=False)
    assert "val/f_score" in run.history[-1]
    assert len(run.history) < 5000


def test_a_nan_loss_stops_the_run_and_keeps_the_best_model(phone_folder, monkeypatch):
    loss = Network.loss
    monkeypatch.setattr(
        Network,
        "loss",
        lambda model, batch: loss(model, batch) * (np.nan if model.current_epoch else 1),
    )
    with pytest.raises(UserError, match="loss became nan in epoch 2"):
        seldzoo.fit("flat", {"root": phone_folder}, out="run")
    assert all(each.isfinite().all() for each in seldzoo.load("run").parameters())


def test_crossval_pools_the_counts_of_its_folds(cli, phone_folder):
    pooled = cli(
        f"crossval --model flat --data.root {phone_folder} --trainer.max_steps 2 --out run --json"
    )
    with pytest.raises(UserError, match="Resume it with `seldzoo crossval`"):
        seldzoo.fit(out="run", resume=True)
    folds = [
        cli(
            f"test --checkpoint run/fold{fold} --data recordings --data.root {phone_folder} --data.fold {fold} --json"
        )
        for fold in range(6)
    ]
    total = np.sum([fold["confusion"]["detection"]["counts"] for fold in folds], 0)
    assert pooled["confusion"]["detection"]["counts"] == total.tolist()
    hits, wrong = total[2:, 2:].sum(), total[2:, :2].sum() + total[:2, 2:].sum()
    assert metrics("run")["test/f_score/something_else"] == pytest.approx(
        2 * hits / (2 * hits + wrong)
    )


def command(line):
    return [sys.executable, "-m", "seldzoo", *line.split()]


@pytest.mark.parametrize("model", ["hierarchical", "swift"])
def test_two_processes_score_an_odd_number_of_files_like_one(cli, model):
    cli("simulate --array phone --out data --minutes 1.4 --scene.duration_s 4")
    assert len(list(Path("data/test").glob("*.wav"))) == 3
    line = f"fit --model {model} --model.threshold 0.1 --data.root data --trainer.max_epochs 2 --trainer.devices 2 --trainer.accelerator cpu --json"
    done = subprocess.run(command(line), capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    (run,) = Path("runs").iterdir()
    both, alone = (
        json.loads(done.stdout),
        cli(f"test --checkpoint {run} --data recordings --data.root data --json"),
    )
    assert alone.get("localization_recall", alone["f_score"]) > 0
    for key in ("f_score", "accuracy", "error_rate", "doa_error"):
        assert both.get(key) == pytest.approx(alone.get(key), abs=1e-4)


def test_torchrun_inside_a_slurm_job_gives_the_ranks(monkeypatch):
    slurm = {"SLURM_NTASKS": 1, "SLURM_PROCID": 0, "SLURM_LOCALID": 0, "SLURM_JOB_NAME": "job"}
    torchrun = {"RANK": 1, "LOCAL_RANK": 1, "WORLD_SIZE": 2, "GROUP_WORLD_SIZE": 1}
    for name, value in (slurm | torchrun | {"TORCHELASTIC_RUN_ID": "a"}).items():
        monkeypatch.setenv(name, str(value))
    for module in ("lightning.pytorch.utilities", "lightning_utilities.core.rank_zero"):
        monkeypatch.setattr(f"{module}.rank_zero_only.rank", 0)  # which the Trainer will set
    assert make_trainer({}).global_rank == 1
