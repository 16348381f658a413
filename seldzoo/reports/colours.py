"""The colours of sources and of spectrograms."""

import numpy as np

# Strong colours first, and no grey, which is the reference's.
PALETTE = [
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b"),
    *("#e377c2", "#bcbd22", "#17becf", "#aec7e8", "#ffbb78", "#98df8a"),
    *("#ff9896", "#c5b0d5", "#c49c94", "#f7b6d2", "#dbdb8d", "#9edae5"),
]
GLOW = np.array([[0, 0, 5], [80, 20, 125], [180, 55, 120], [250, 135, 95], [252, 250, 190]])


def colour(rank: int) -> str:
    """Of the source that is this far from the longest."""
    return PALETTE[rank % len(PALETTE)]


def glowing(levels: np.ndarray) -> np.ndarray:
    """Levels from 0 to 1 as bytes (..., red green blue), from black to pale yellow."""
    steps = np.linspace(0, len(GLOW) - 1, 256)
    shades = np.stack([np.interp(steps, range(len(GLOW)), each) for each in GLOW.T], 1)
    return shades.astype(np.uint8)[(levels * 255).astype(np.uint8)]
