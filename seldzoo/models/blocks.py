"""The networks of Pertilä et al. (2021), which label audio in blocks of a second."""

from typing import Any

from seldzoo.events.classes import SOMETHING_ELSE
from seldzoo.models.network import Network

PHONE_TASK = {"frame_s": 1.0, "localize": {"speech": "front-back"}, "other": SOMETHING_ELSE}
FRAME_S = 0.1
MUON = {"optimizer": "muon", "learning_rate": 0.004, "weight_decay": 0.05, "validate_every": 2}


def _crnn(channels: list[int], hidden: int) -> dict[str, Any]:
    return {
        "name": "crnn",
        "channels": channels,
        "kernel": 5,
        "pools": [[2, 2]] * 4,
        "batch_norm": True,
        "recurrent": "lstm",
        "layers": 1,
        "hidden": hidden,
        "merge": "concatenate",
        "attention": 0,
        "dropout": 0.0,
    }


def _recipe(**changes: Any) -> dict[str, Any]:
    shared = {"chunk_s": 1.0, "learning_rate": 0.002, "schedule": "one-cycle", "patience": 25}
    return shared | {"tune_thresholds": False} | changes


class BlockDetector(Network):
    """Stage one of `hierarchical` as in its paper: which classes sound in a block of mono audio."""

    blockwise = True
    task_defaults = PHONE_TASK | {"localize": {"speech": "none"}}
    defaults = {
        "features": "mono-log-mel",
        "backbone": _crnn([16, 32, 64], 146),
        "head": "presence",
        "recipe": _recipe(
            epochs=24, chunk_s=5.0, batch_size=8, mix=0.4, band_shift=3, equalise=0.3
        ),
    }


class FrameDetector(Network):
    """Stage one of `hierarchical`: which classes sound in each 100 ms of mono audio.

    It has the layers of `block-detector`, but hears the seconds around a block, and learns when
    in the block each class sounds.
    """

    task_defaults = BlockDetector.task_defaults | {"frame_s": FRAME_S}
    defaults = BlockDetector.defaults | {
        "backbone": _crnn([16, 32, 64], 146) | {"pools": [[2, 2], [5, 2], [1, 2]]},
        "context_s": 1.0,
        "recipe": BlockDetector.defaults["recipe"] | MUON,
    }


class BlockLocalizer(Network):
    """Stage two of `hierarchical`: from which sectors a class sounds that was detected."""

    blockwise = True
    task_defaults = PHONE_TASK | {"other": None, "only_named": True}
    defaults = {
        "features": {"name": "pair-differences", "by_band": True},
        "backbone": _crnn([16, 32], 52),
        "head": {"name": "presence", "given_class": True},
        "recipe": _recipe(epochs=30, swap=True, mix=0.5) | MUON,
    }


class Flat(Network):
    """The baseline of `hierarchical`: one network that gives classes and sectors together."""

    blockwise = True
    task_defaults = PHONE_TASK
    defaults = {
        "features": "pair-differences",
        "backbone": _crnn([16, 32], 102),
        "head": "presence",
        "recipe": _recipe(epochs=16, swap=True, monitor=["weighted_f_score"]),
    }
