import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from seldzoo import UserError, registry
from seldzoo.testing import ContractError, check, entries

FAULTY = '''
import numpy as np, torch
from seldzoo import Array
from seldzoo.backbones import Backbone

class Fine(Backbone):
    """It keeps the contract."""
    def __init__(self, task, inputs):
        super().__init__()
        self.width, self.layer = 4, torch.nn.Linear(inputs.channels * inputs.bands, 4)
    def forward(self, features):
        return self.layer(features.transpose(1, 2).flatten(2))

class Transposed(Fine):
    def forward(self, features):
        return super().forward(features).transpose(1, 2)

class Strided(Fine):
    def forward(self, features):
        return super().forward(features)[:, ::2]

class Unused(Fine):
    def __init__(self, task, inputs):
        super().__init__(task, inputs)
        self.spare = torch.nn.Linear(1, 1)

class Unsaved(Fine):
    def __init__(self, task, inputs):
        super().__init__(task, inputs)
        self.scale = torch.rand(4)
    def forward(self, features):
        return super().forward(features) * self.scale

class Leaky(Fine):
    def forward(self, features):
        return super().forward(features - features.mean(0))

class Backwards(Array):
    channels, positions = 2, np.array([[0.05, 0, 0], [-0.05, 0, 0]])
    def steer(self, vectors, frequencies_hz):
        return np.exp(-2j * np.pi * (vectors @ self.positions.T / 343)[..., None] * frequencies_hz)
'''
FAULTS = {
    ("backbones", "Transposed"): r"Return \(batch, frame, width\)",
    ("backbones", "Strided"): "200 frames become 100, but self.stride is 1",
    ("backbones", "Unused"): "backbone.spare.weight gets no finite gradient",
    ("backbones", "Unsaved"): "as a parameter or a buffer",
    ("backbones", "Leaky"): "depends on the rest of the batch",
    ("backbones", "Missing"): "of the package faulty does not import",
    ("arrays", "Backwards"): "Check the sign",
    ("heads", "Fine"): "It raised",
}


def forget_entry_points():
    registry._installed.cache_clear()
    registry._group.cache_clear()


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    """Installs the package `faulty`, and gives a function that removes it."""
    groups = {"models": ["flat = faulty:Fine"], "backbones": ["fine = faulty:Fine"]}
    for kind, name in FAULTS:
        groups.setdefault(kind, []).append(f"{name.lower()} = faulty:{name}")
    Path("faulty.py").write_text(FAULTY)
    Path("faulty-1.dist-info").mkdir()
    Path("faulty-1.dist-info/METADATA").write_text("Name: faulty\nVersion: 1")
    points = Path("faulty-1.dist-info/entry_points.txt").resolve()
    points.write_text(
        "".join(f"[seldzoo.{kind}]\n" + "\n".join(lines) + "\n" for kind, lines in groups.items())
    )
    monkeypatch.syspath_prepend(tmp_path)
    forget_entry_points()

    def uninstall():
        points.write_text("")
        forget_entry_points()

    yield uninstall
    uninstall()


@pytest.mark.parametrize(("kind", "name"), entries("seldzoo"))
def test_built_ins_keep_their_contracts(kind, name):
    note = check(kind, name)
    assert (note is not None) == (
        name in ("microphones", "capsules", "measured")
        or (kind == "data" and name not in ("scenes", "random-arrays"))
    )


@pytest.mark.parametrize(("kind", "name"), FAULTS)
def test_a_fault_is_told_what_to_change(faulty, kind, name):
    with pytest.raises(ContractError, match=FAULTS[kind, name]):
        check(kind, name.lower())


def test_a_plugin_harms_only_its_own_names(faulty, cli):
    with pytest.raises(UserError, match="claimed by faulty and seldzoo"):
        registry.models.load("flat")
    assert check("backbones", "fine") is None
    assert {"name": "fine", "summary": "It keeps the contract.", "package": "faulty"} in cli(
        "list --json"
    )["backbones"]


def test_a_checkpoint_names_the_plugin_that_it_lacks(faulty):
    import seldzoo
    from seldzoo.models.saving import save

    save(registry.models.create("swift", task=seldzoo.Task(["a"], "foa"), backbone="fine"), "a")
    faulty()
    with pytest.raises(UserError, match="needs 'fine' from the package faulty"):
        seldzoo.load("a")


def test_the_plugin_page_goes_from_an_empty_folder_to_a_trained_model(tmp_path):
    page = (Path(__file__).parents[1] / "docs/plugins.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)[:3]
    (_, source), (_, project), (_, commands) = blocks
    assert len((source + project).splitlines()) <= 30
    assert len(commands.splitlines()) == 3
    Path("my_backbone.py").write_text(source)
    Path("pyproject.toml").write_text(project)
    site = str(tmp_path / "site")
    # pip installs into `site`, offline; its variable for no build isolation is inverted.
    pip = {
        "PIP_TARGET": site,
        "PIP_NO_DEPS": "1",
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",
    }
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, **pip, "PYTHONPATH": site, "PATH": path}
    done = subprocess.run(
        ["bash", "-ec", commands], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok      backbones my-backbone" in done.stdout
    assert "name: my-backbone" in Path("runs/swift-1/config.yaml").read_text()
