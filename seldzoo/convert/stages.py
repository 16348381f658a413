"""The stages of `any-array` as graphs that take any array, for `seldzoo.inference.graphs`."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.export import Dim

from seldzoo.arrays import Array, load_array
from seldzoo.convert.tracing import traced
from seldzoo.features.directional import as_tensors
from seldzoo.inference.graphs import feature_inputs, features_stage
from seldzoo.inference.locating import Memory
from seldzoo.inference.tagging import STEP
from seldzoo.models.any_array import AnyArray
from seldzoo.models.locator import Locator
from seldzoo.models.tagger import TaggerNetwork

FREE = Dim.DYNAMIC


def features_graph(locator: Locator, array: Array) -> Any:
    """For every array that is coincident or not, as this one is."""
    own = {name: table.numpy() for name, table in locator.tables(array).items()}
    tables = as_tensors(feature_inputs(own, locator.features.bins_by_band))

    def cells(
        frames: Tensor, whitening: Tensor, flattening: Tensor, **beams: Tensor
    ) -> list[Tensor]:
        given: Any = beams.get("beams", [*beams.values()])
        audio, more = frames.flatten(1)[None], {"whitening": whitening, "flattening": flattening}
        return [locator.features.extract(audio, beams=given, **more)[0].permute(1, 2, 0)]

    inputs = tables | {"frames": torch.zeros(array.channels, 7, locator.task.frame_samples)}
    varying = {name: dict.fromkeys(range(each.ndim)[-2:], FREE) for name, each in tables.items()}
    varying |= {"frames": {0: FREE, 1: FREE}, "flattening": {}}
    return traced(locator, cells, inputs, ["cells"], varying)


def locator_graph(locator: Locator) -> Any:
    array = load_array("respeaker-usb")
    tables = locator.tables(array)

    def located(cells: Tensor, reported: Tensor, **more: Tensor) -> list[Tensor]:
        past = Memory(*(more[name] for name in Memory._fields))
        maps, kept = locator.maps(cells[None].permute(0, 3, 1, 2), more, reported, past)
        return [*locator.peaks(maps, more)[:2], *kept]

    with torch.no_grad():
        cells = locator.features.extract(
            torch.zeros(1, 4, 9 * locator.task.frame_samples), **tables
        )
        past = locator.maps(cells, tables)[1]
    inputs = {"cells": cells[0, :, :7].permute(1, 2, 0).clone(), "reported": torch.arange(3)}
    inputs |= {name: tables[name] for name in ("overlap", "traits", "places", "grid", "focus")}
    inputs |= {name: each.contiguous() for name, each in past._asdict().items()}
    axes = {"cells": (0, 2), "reported": (0,), "traits": (1,), "places": (0,), "grid": (1,)}
    axes |= dict.fromkeys(Memory._fields, (1,)) | {"votes": (1, 3), "sums": (1, 3)}
    outputs = ["activity", "direction", *(f"new_{name}" for name in Memory._fields)]
    varying = {name: dict.fromkeys(own, FREE) for name, own in axes.items()}
    return traced(locator, located, inputs, outputs, varying)


def tagger_graph(network: TaggerNetwork) -> Any:
    def heard(steps: Tensor) -> list[Tensor]:
        return [*network(steps)]

    inputs = {"steps": torch.zeros(6, STEP)}
    return traced(network, heard, inputs, ["scores", "embeddings"], {"steps": {0: FREE}})


def stage_graphs(model: Locator, arrays: Iterable[Array]) -> dict[str, Any]:
    graphs = {features_stage(model.tables(each)): features_graph(model, each) for each in arrays}
    graphs["locator"] = locator_graph(model)
    return graphs | ({"tagger": tagger_graph(model.tagger)} if isinstance(model, AnyArray) else {})


def stage_facts(model: Locator) -> dict[str, Any]:
    """What `seldzoo.inference.graphs` must know beside the graphs."""
    facts: dict[str, Any] = {"design": [model.features.bins_by_band, *model.features.design]}
    if isinstance(model, AnyArray):
        facts |= {"tagger_classes": model.tagger.classify.labels}
        facts |= {"name_threshold": model.name_threshold}
    return facts
