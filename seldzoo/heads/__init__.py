"""Output formats. A head owns its loss and its decoding."""

from seldzoo.batches.targets import Targets
from seldzoo.heads.base import Head, HeadInputs, LabelLinear
from seldzoo.inference.detections import Detections

__all__ = ["Detections", "Head", "HeadInputs", "LabelLinear", "Targets"]
