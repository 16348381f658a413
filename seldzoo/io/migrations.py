"""What earlier releases stored, brought to today's format."""

from typing import Any, Final

FORMAT: Final = 2
# Format 1 left these to the code.
BEAMS_OF_FORMAT_1 = {"hop_s": 0.02, "spectra": 5, "bands": 64, "directions": 600}
BEAMS_OF_FORMAT_1 |= {"loading": 0.01, "modes": 8, "sharpness": 120}
# What the model `any-array` of format 1 added to `swift`.
SWIFT_ON_ANY_ARRAY = {"name": "swift", "any_array": True, "pool_other": True}
SWIFT_ON_ANY_ARRAY |= {"stream_memory_s": 7.0, "stream_step_share": 0.25}


def migrated(description: dict[str, Any]) -> dict[str, Any]:
    if description["format"] != 1:
        return description
    model, recipes = without_recipes(_model_of_format_1(description["model"]))
    changes = {"model": model, "threshold": model["threshold"], "training": {"recipes": recipes}}
    parts = [
        [kind, "swift" if (kind, name) == ("models", "any-array") else name, package]
        for kind, name, package in description["parts"]
    ]
    return description | changes | {"format": 2, "parts": parts}


def migrated_config(settings: dict[str, Any]) -> dict[str, Any]:
    """A run's `config.yaml`. Only the `any-array` of format 1 had a backbone."""
    model = settings.get("model")
    if not (isinstance(model, dict) and model.get("name") == "any-array" and "backbone" in model):
        return settings
    if settings.get("checkpoint") == "any-array":
        settings = settings | {"checkpoint": "swift-any-array"}
    task = {"sample_rate": 16000, "frame_s": 0.1, "array": "foa"} | (settings.get("task") or {})
    return settings | {"model": model | SWIFT_ON_ANY_ARRAY, "task": task}


def _model_of_format_1(tree: dict[str, Any]) -> dict[str, Any]:
    tree = {
        key: _model_of_format_1(value) if isinstance(value, dict) else value
        for key, value in tree.items()
    }
    if tree.get("name") == "any-array":
        return tree | SWIFT_ON_ANY_ARRAY
    return BEAMS_OF_FORMAT_1 | tree if tree.get("name") == "beams" else tree


def without_recipes(model: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A model's options as inference needs them, and the recipes of it and of its stages."""
    model, recipes = dict(model), {}
    if isinstance(model.get("recipe"), dict) and "chunk_s" in model["recipe"]:
        recipes[""] = model.pop("recipe")
        if model.get("window_s", 0) is None:  # which stands for the recipe's chunk
            model["window_s"] = recipes[""]["chunk_s"]
    for key, stage in model.items():
        if isinstance(stage, dict) and "recipe" in stage:
            model[key], own = without_recipes(stage)
            recipes |= {f"{key}.{inner}".rstrip("."): recipe for inner, recipe in own.items()}
    return model, recipes
