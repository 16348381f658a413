"""SELDnet (Adavanne et al., 2018), as the SELD-TCN paper describes it."""

from seldzoo.models.network import Network


class Seldnet(Network):
    """SELDnet: magnitude and phase, convolutions, two bidirectional GRUs and two branches."""

    defaults = {
        "features": "magnitude-phase",
        "backbone": {
            "name": "crnn",
            "pools": [[1, 8], [1, 8], [1, 2]],
            "merge": "multiply-each",
            "attention": 0,
            "dropout": 0,
        },
        "head": "two-branch",
        # 3 s are the paper's 512 frames at 44.1 kHz.
        "recipe": {
            **{"epochs": 500, "patience": 50, "batch_size": 16, "chunk_s": 3.0},
            "tune_thresholds": False,
        },
    }
