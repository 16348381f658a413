"""What models ask of data, and the tensors and recordings that they get."""

from seldzoo.batches.recipe import DataSpec, FeatureCache, Recipe
from seldzoo.batches.recording import Recording
from seldzoo.batches.targets import Batch, Targets

__all__ = ["Batch", "DataSpec", "FeatureCache", "Recipe", "Recording", "Targets"]
