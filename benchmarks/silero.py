"""Silero beside a trained stage one, at hearing speech. Needs the seldzoo-silero plugin.

python benchmarks/silero.py RUN ROOT     RUN is a `hierarchical` with a `block-detector`
"""

import sys

from common import print_header, print_row

import seldzoo
from seldzoo.training.evaluation import evaluate

ours = seldzoo.load(sys.argv[1]).detector
data = seldzoo.registry.data.create("recordings", root=sys.argv[2])
print_header("Stage one", "Precision", "Recall", "F1")
for model in (ours, seldzoo.registry.models.create("silero", task=ours.task)):
    speech = evaluate(model, data).scores["classes"]["speech"]
    print_row(model.spec["name"], *(speech[key] for key in ("precision", "recall", "f_score")))
