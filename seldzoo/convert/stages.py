"""The stages of `any-array` as graphs that take any array, for `seldzoo.inference.graphs`."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.export import Dim

from seldzoo.arrays import Array, load_array
from seldzoo.convert.tracing import traced
from seldzoo.core.errors import import_extra
from seldzoo.features.directional import as_tensors
from seldzoo.inference.graphs import feature_inputs, features_stage
from seldzoo.inference.locating import Memory
from seldzoo.inference.tagging import STEP
from seldzoo.io.hubs import shipped
from seldzoo.models.any_array import AnyArray
from seldzoo.models.locator import Locator
from seldzoo.models.saving import load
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


def unchanged_stages(model: Locator) -> dict[str, Any]:
    """The shipped graphs of the locator, if it is the pretrained one. They are slow to trace."""
    pretrained, own = load(shipped("locator")), model.state_dict()
    settings = [
        (e.task.frame_samples, e.features.design, e.tracks, e.sharpness, e.apart)
        for e in (model, pretrained)
    ]
    is_same = all(torch.equal(own[name], each) for name, each in pretrained.state_dict().items())
    names = ("features", "coincident_features", "locator") * (
        is_same and settings[0] == settings[1]
    )
    onnx = import_extra("onnx", "onnx")
    return {name: onnx.load(shipped("any-array") / f"{name}.onnx") for name in names}


def stage_graphs(
    model: Locator, arrays: Iterable[Array], ready: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """For arrays like these. Those that are `ready` are not traced again."""
    makers = {features_stage(model.tables(e)): partial(features_graph, model, e) for e in arrays}
    makers["locator"] = partial(locator_graph, model)
    if isinstance(model, AnyArray):
        makers["tagger"] = partial(tagger_graph, model.tagger)
    return {name: ready.get(name) or make() for name, make in makers.items()}


def stage_facts(model: Locator) -> dict[str, Any]:
    """What `seldzoo.inference.graphs` must know beside the graphs."""
    facts: dict[str, Any] = {"design": [model.features.bins_by_band, *model.features.design]}
    if isinstance(model, AnyArray):
        facts |= {"tagger_classes": model.tagger.classify.labels}
        facts |= {"name_threshold": model.name_threshold}
    return facts
