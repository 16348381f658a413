import subprocess
import sys

import pytest

from seldzoo import Task, UserError, registry
from seldzoo.core import config
from seldzoo.core.config import Flag


def test_options_reach_grandchildren_and_keep_their_siblings_defaults():
    given = {"name": "hierarchical", "detector": {"backbone": {"hidden": Flag("7")}}}
    backbone = config.complete("models", given)["detector"]["backbone"]
    assert (backbone["hidden"], backbone["recurrent"], backbone["kernel"]) == (7, "lstm", 5)


def test_naming_another_part_drops_the_options_of_the_default_one():
    backbone = config.complete("models", {"name": "seldnet", "backbone": "tcn"})["backbone"]
    assert backbone["name"] == "tcn"
    assert "attention" not in backbone


@pytest.mark.parametrize(
    ("annotation", "text", "value"),
    [
        (float, "1e-3", 0.001),
        (str, "2024", "2024"),
        (str, "no", "no"),
        (str, "take #2", "take #2"),
        (str, "2024-31-01", "2024-31-01"),
        (bool, "false", False),
        (int | None, "null", None),
        (tuple[int, ...], "1,2", (1, 2)),
        (tuple[int, ...], "3", (3,)),
        (list[tuple[int, int]], "[[0, 2], [1, 3]]", [(0, 2), (1, 3)]),
    ],
)
def test_a_flag_takes_the_type_of_its_option(annotation, text, value):
    assert config.convert(annotation, Flag(text), "x") == value


def test_direct_construction_is_checked_and_recorded_like_the_registrys():
    task = Task(["a"], "foa")
    direct = registry.models.load("seldnet")(task, threshold=0.3)
    assert direct.spec == config.complete("models", {"name": "seldnet", "threshold": 0.3})
    with pytest.raises(UserError, match="Did you mean 'threshold'"):
        registry.models.load("seldnet")(task, treshold=0.3)


def test_every_entry_has_a_summary_and_imports():
    for kind in registry.KINDS.values():
        for entry in kind.describe():
            assert entry["summary"], entry
            assert callable(kind.load(entry["name"]))


@pytest.mark.parametrize(
    ("line", "banned"),
    [("--help", "numpy"), ("list", "numpy"), ("score . . --intervals", "torch")],
)
def test_light_commands_stay_light(tmp_path, line, banned):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("start,end,label,sector\n0,1,speech,front\n")
    code = f"import sys, seldzoo.cli as c; sys.exit(c.main({line.split()}) or {banned!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
