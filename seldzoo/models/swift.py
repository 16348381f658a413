"""Our own frame-wise model, which is given the array's geometry instead of learning it."""

from seldzoo.models.network import Network


class Swift(Network):
    """A small network that is given the array's geometry, and trains in minutes on a CPU."""

    task_defaults = {"sample_rate": 24000}
    defaults = {
        "features": "steered",
        "backbone": {
            "name": "crnn",
            "stack": 5,
            "channels": [32, 48, 64, 96],
            "pools": [[1, 2], [1, 2], [1, 2], [1, 2]],
            "recurrent": "lstm",
            "layers": 1,
            "merge": "concatenate",
            "attention": 0,
            "dropout": 0.0,
        },
        "head": "steer",
        "window_s": 10.0,
        "context_s": 2.0,
        "threshold": 0.45,
        "recipe": {
            "epochs": 60,
            "batch_size": 16,
            "optimizer": "adamw",
            "learning_rate": 0.004,
            "weight_decay": 0.05,
            "schedule": "one-cycle",
            "clip_norm": 1.0,
            "validate_every": 10,
            "mix": 0.5,
        },
    }
