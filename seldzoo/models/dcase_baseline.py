"""The official baseline of DCASE task 3, 2023 to 2025."""

from seldzoo.models.network import Network


class DcaseBaseline(Network):
    """The DCASE 2023 to 2025 baseline: a CRNN with self-attention, and multi-ACCDOA."""

    task_defaults = {"sample_rate": 24000}
    defaults = {
        "head": {"name": "multi-accdoa", "distance": True},
        "recipe": {"epochs": 250, "batch_size": 128, "tune_thresholds": False},
    }
