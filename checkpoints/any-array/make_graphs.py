"""Write the graphs in this folder again, from the locator's and the tagger's weights."""

from pathlib import Path

import seldzoo
from seldzoo.convert.onnx import facts_of
from seldzoo.convert.stages import stage_graphs
from seldzoo.inference.exported import FACTS_FILE

here, model = Path(__file__).parent, seldzoo.load("any-array")
for name, graph in stage_graphs(model, map(seldzoo.load_array, ("uma-8", "hoa2"))).items():
    (here / f"{name}.onnx").write_bytes(graph.SerializeToString())
facts = facts_of(model, model.task).model_copy(update={"trained_on": []})
(here / FACTS_FILE).write_text(facts.model_dump_json(exclude_defaults=True) + "\n")
