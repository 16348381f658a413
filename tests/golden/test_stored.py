"""What 0.2.0 stored still opens. Its checkpoints are the golden tests' own."""

from pathlib import Path

import pytest

import seldzoo
from seldzoo.io.checkpoints import Checkpoint
from seldzoo.models import pretrained

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("path", sorted(STORED.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_config_of_a_run_repeats_it(cli, path):
    cli(f"fit --config {path} --out run")
    assert "speech" in seldzoo.load("run").task.classes


def test_a_migrated_checkpoint_has_its_recipes_apart_and_is_saved_whole():
    saved = Checkpoint.read(pretrained.hierarchical_phone() / "model.safetensors").description
    assert "recipe" not in str(saved.model)
    assert saved.model["detector"]["window_s"] == saved.training.recipes["detector"]["chunk_s"] == 5
    seldzoo.save(seldzoo.load("hierarchical-phone"), "a")
    assert seldzoo.load("a").spec == seldzoo.load("hierarchical-phone").spec
