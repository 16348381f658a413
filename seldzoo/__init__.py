"""Sound event localization and detection: what sounded, when, and from where."""

import importlib
from typing import TYPE_CHECKING, Any

from seldzoo.core import registry
from seldzoo.core.errors import UserError

if TYPE_CHECKING:
    from seldzoo.arrays import Array, load_array
    from seldzoo.deploy.loading import load
    from seldzoo.deploy.stream import Stream
    from seldzoo.events import Events, read_events
    from seldzoo.scoring import score
    from seldzoo.task import Task
    from seldzoo.training.run import fit

__version__ = "0.2.0"
__all__ = [
    "Array",
    "Events",
    "Stream",
    "Task",
    "UserError",
    "fit",
    "load",
    "load_array",
    "read_events",
    "registry",
    "score",
]

# Imported on first use, so that `import seldzoo` loads neither torch nor NumPy.
_HOMES = {
    "Array": "arrays",
    "Events": "events",
    "Stream": "deploy.stream",
    "Task": "task",
    "fit": "training.run",
    "load": "deploy.loading",
    "load_array": "arrays",
    "read_events": "events",
    "score": "scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seldzoo' has no attribute {name!r}")
    return getattr(importlib.import_module(f"seldzoo.{_HOMES[name]}"), name)
