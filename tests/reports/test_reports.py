import json
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import wandb
import yaml
from wandb.proto.wandb_internal_pb2 import Record

from seldzoo import Events, Task
from seldzoo.reports.analysis import AZIMUTHS_DEG, Example, errors_by_azimuth
from seldzoo.training.outlets import Outlets


def test_the_report_needs_no_network_and_keeps_labels_as_text(cli, foa_folder):
    shutil.copytree(foa_folder, "data")
    for path in Path("data").rglob("*.[ct][sx][vt]"):
        path.write_text(path.read_text().replace("speech", "<b>&$\\x$[/]"))
    assert "<b>&$\\x$[/]" in cli(
        "fit --model swift --data.root data --trainer.max_steps 1 --out run"
    )
    page = Path("run/report.html").read_text()
    assert "&lt;b&gt;&amp;" in page
    assert "<b>" not in page
    assert set(re.findall(r'src="(\w+:\w+)', page)) == {"data:image", "data:audio"}


def records(path):
    """A W&B log is a header and blocks of 32 KiB, which hold fragments of records."""
    content, at, pending = path.read_bytes(), 7, b""
    while at + 7 <= len(content):
        if 32768 - at % 32768 < 7:
            at += 32768 - at % 32768
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pending, at = pending + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def fit_with_wandb(folder, **variables):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("WANDB")}
    environment |= {"HOME": os.getcwd(), "WANDB_ERROR_REPORTING": "false", **variables}
    line = f"-m seldzoo fit --model hierarchical --data.root {folder} --trainer.max_epochs 2 --out run --wandb demo"
    return subprocess.run(
        [sys.executable, *line.split()], env=environment, capture_output=True, text=True
    )


def test_an_offline_wandb_run_holds_config_curves_tables_images_and_the_model(phone_folder):
    done = fit_with_wandb(phone_folder, WANDB_MODE="offline")
    assert done.returncode == 0, done.stderr
    (log,) = Path("run/wandb").glob("offline-run-*/*.wandb")
    found = list(records(log))
    config = {
        item.key: json.loads(item.value_json) for each in found for item in each.run.config.update
    }
    assert config["model"]["name"] == "hierarchical"
    logged = [
        (item.key or item.nested_key[0], item.value_json)
        for each in found
        for item in each.history.item
    ]
    assert [key for key, _ in logged].count("localizer/train/loss") == 2
    assert {
        "tables/classes",
        "figures/confusion",
        "figures/precision_and_recall",
        "audio/example_1",
    } <= dict(logged).keys()
    assert (
        float(dict(logged)["test/f_score"])
        == json.loads(Path("run/metrics.json").read_text())["test/f_score"]
    )
    assert "model" in {each.artifact.type for each in found}
    assert {each.run.host for each in found} == {"", "seldzoo"}


def test_folds_under_a_sweep_leave_its_one_run_to_the_pooled_scores(monkeypatch, request):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "SWEEP_ID": "a"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    request.addfinalizer(wandb.teardown)
    outlets = Outlets("project")
    assert (outlets.project, outlets.of_folds().project) == ("project", None)


def test_without_a_login_wandb_says_so_before_any_work(phone_folder):
    done = fit_with_wandb(phone_folder)
    assert done.returncode == 2
    assert "wandb login" in done.stderr
    assert not Path("run").exists()


def test_the_workspace_builds_offline():
    from seldzoo.reports.workspace import workspace

    assert "localizer/train/loss" in workspace("entity", "project")._to_model().model_dump_json()


def test_the_sweeps_largest_point_trains_and_logs_its_metric(cli, phone_folder):
    sweep = yaml.safe_load((Path(__file__).parents[2] / "sweeps/block-detector.yaml").read_text())
    flags = [
        f"--{key}={each.get('value') or each['values'][-1]}"
        for key, each in sweep["parameters"].items()
    ]
    cli(
        " ".join(sweep["command"][2:5]),
        *flags,
        f"--data.root={phone_folder}",
        "--trainer.max_steps=1",
        "--out=run",
    )
    assert sweep["metric"]["name"] in Path("run/history.csv").read_text()


def test_a_missed_source_does_not_borrow_the_prediction_for_another():
    reference = Events([0] * 3, [1] * 3, ["a"] * 3, azimuth=[0, 120, -175])
    predicted = Events([0, 0], [1, 0.5], ["a"] * 2, azimuth=[4, 175])
    curves = errors_by_azimuth(Task(["a"], "foa"), [Example("", None, reference, predicted)])
    found = {at: row for at, *row in zip(AZIMUTHS_DEG, *curves.values(), strict=True)}
    np.testing.assert_allclose(
        [found[0], found[120], found[180], found[90]],
        [[0, 4], [1, np.nan], [0.5, 10], [np.nan] * 2],
    )
