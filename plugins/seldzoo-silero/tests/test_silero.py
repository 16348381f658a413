import json
import subprocess
import sys

import seldzoo
from seldzoo.cli import main


def test_contract_and_threads():
    # In a new process, because Silero sets the threads when it is first imported.
    code = (
        "import torch; from seldzoo.testing import check; torch.set_num_threads(2);"
        "assert check('models', 'silero') is None; assert torch.get_num_threads() == 2"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_it_gates_hierarchical_on_speech(tmp_path, monkeypatch):
    monkeypatch.setenv("SELDZOO_CACHE", str(tmp_path / "cache"))
    line = "fit --model hierarchical --model.detector silero --data.minutes 4 --data.scene.snr_db 20,30 --trainer.max_epochs 1 --out"
    assert main([*line.split(), str(tmp_path / "run")]) == 0
    assert "detector" not in (tmp_path / "run/history.csv").read_text()
    assert json.loads((tmp_path / "run/metrics.json").read_text())[
        "test/recall/something_else"
    ] in (0, None)
    detector = seldzoo.load(tmp_path / "run").detector
    metric = seldzoo.registry.metrics.create("blocks", task=detector.task)
    for recording in seldzoo.registry.data.create(
        "scenes", minutes=4, scene={"snr_db": (20, 30)}
    ).recordings("train"):
        metric.update(detector.predict(recording.audio), recording.events)
    assert metric.compute()["f_score/speech"] > 0.85
