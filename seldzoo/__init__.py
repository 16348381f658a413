"""Sound event localization and detection: what sounded, when, and from where."""

import importlib
from typing import TYPE_CHECKING, Any

from seldzoo.core import registry
from seldzoo.core.errors import UserError, needing_full_install

if TYPE_CHECKING:
    from seldzoo.arrays import Array, load_array
    from seldzoo.events import Events, read_events
    from seldzoo.inference import Detections
    from seldzoo.inference.track_files import separate
    from seldzoo.models import Model, Network
    from seldzoo.models.saving import save
    from seldzoo.scoring import score
    from seldzoo.serving import Stream, load
    from seldzoo.task import Task
    from seldzoo.training.run import fit

__version__ = "0.3.0"
__all__ = [
    "Array",
    "Detections",
    "Events",
    "Model",
    "Network",
    "Stream",
    "Task",
    "UserError",
    "fit",
    "load",
    "load_array",
    "read_events",
    "registry",
    "save",
    "score",
    "separate",
]

# Imported on first use, so that `import seldzoo` loads neither torch nor NumPy.
_HOMES = {
    **dict.fromkeys(["Array", "load_array"], "arrays"),
    **dict.fromkeys(["Events", "read_events"], "events"),
    **dict.fromkeys(["Model", "Network"], "models"),
    **dict.fromkeys(["load", "Stream"], "serving"),
    **{"Detections": "inference", "save": "models.saving", "Task": "task"},
    **{"fit": "training.run", "score": "scoring", "separate": "inference.track_files"},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seldzoo' has no attribute {name!r}")
    with needing_full_install():
        return getattr(importlib.import_module(f"seldzoo.{_HOMES[name]}"), name)
