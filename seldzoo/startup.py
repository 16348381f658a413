"""Keeps a command's start short. On one recording, imports take longer than the work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from seldzoo.core import registry

# Read when `models` is first imported. Without Lightning, a model predicts but cannot train.
needs_lightning = True
OBJECTS_BETWEEN_COLLECTIONS = 200_000


@contextmanager
def quick(trains: bool) -> Iterator[None]:
    """For a process that runs one command and then ends."""
    global needs_lightning
    # A plugin's model may use anything of a LightningModule.
    needs_lightning = trains or registry.models.packages() != {"seldzoo"}
    # The many objects that importing torch makes all stay alive, so collecting them is futile.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.freeze()  # or the interpreter would walk them all again as it ends
