"""EINV2 (Cao et al., 2021)."""

from seldzoo.models.network import Network


class Einv2(Network):
    """EINV2: separate branches for class and direction, with permutation-invariant tracks."""

    task_defaults = {"sample_rate": 24000, "array": "foa"}
    defaults = {
        "features": {"name": "intensity", "bands": 256, "hop_s": 0.025},
        "backbone": "einv2",
        "head": {"name": "track-wise", "split": True},
        "recipe": {"epochs": 90, "chunk_s": 4.0, "learning_rate": 0.0005, "schedule": "one-cycle"},
    }
