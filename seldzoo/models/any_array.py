"""One set of weights for every array."""

from seldzoo.core import config
from seldzoo.models.network import Network
from seldzoo.models.swift import Swift


class AnyArray(Network):
    """`swift` on beams, which it rebuilds for whatever array it is given."""

    # Its own array has no blind spot, so labels are folded by each recording's alone.
    task_defaults = {"sample_rate": 16000, "frame_s": 0.1, "array": "foa"}
    defaults = config.merge(
        Swift.defaults,
        {
            "features": "beams",
            "backbone": {"stack": 1},
            "head": {"seeds": 8, "faint": 0.1},
            "window_s": 15.0,
            "context_s": 1.0,
            "threshold": 0.35,
            **{"any_array": True, "pool_other": True},
            **{"stream_memory_s": 7.0, "stream_step_share": 0.25},
            "recipe": {
                "epochs": 28,
                "chunk_s": 8.0,
                "batch_size": 12,
                "trim": 0.25,
                "validate_every": 7,
            },
        },
    )
