"""Write docs/api.md from the docstrings: python tools/api_reference.py"""

import inspect
import pkgutil
from pathlib import Path

import docstring_parser

PAGE = Path(__file__).parents[1] / "docs/api.md"
# Each object, and the members of it that are public.
SECTIONS = {
    "Predicting": {
        "seldzoo.load": "",
        "seldzoo.inference.Runner": "predict",
        "seldzoo.models.any_array.AnyArray": "naming",
        "seldzoo.Stream": "push close",
        "seldzoo.separate": "",
    },
    "Events and scores": {
        "seldzoo.Events": "merged sources crop write",
        "seldzoo.read_events": "",
        "seldzoo.score": "",
    },
    "Arrays and scenes": {
        "seldzoo.load_array": "",
        "seldzoo.Array": "response steer",
        "seldzoo.scenes.Simulator": "scene scene_with_stems",
    },
    "Training": {
        "seldzoo.fit": "",
        "seldzoo.save": "",
        "seldzoo.Task": "conform",
        "seldzoo.batches.Recipe": "",
        "seldzoo.batches.Batch": "",
        "seldzoo.batches.Targets": "",
        "seldzoo.data.Data": "load batches",
    },
    "Writing a part": {
        "seldzoo.Detections": "",
        "seldzoo.Model": "",
        "seldzoo.Network": "",
        "seldzoo.features.Features": "extract finish",
        "seldzoo.features.FeatureShape": "",
        "seldzoo.backbones.Backbone": "",
        "seldzoo.heads.Head": "forward",
        "seldzoo.inference.Tagger": "__call__ embed",
        "seldzoo.metrics.EventMetric": "update compute scores",
        "seldzoo.core.registry.Registry": "register create",
    },
}


def call_of(target):
    """Its arguments, with those defaults that are plain values."""
    if inspect.isclass(target) and not hasattr(target, "_fields"):
        owners = [each.__init__ for each in target.__mro__[:-1] if "__init__" in vars(each)]
        if not owners or target.__name__ in ("Registry", "Features", "Backbone", "Head"):
            return ""
        target = owners[0]
    words = []
    for each in inspect.signature(target).parameters.values():
        is_plain = isinstance(each.default, str | int | float | None)
        default = "" if each.default is each.empty else f"={each.default!r}" if is_plain else "=..."
        words.append(str(each.replace(annotation=each.empty, default=each.empty)) + default)
    return f"({', '.join(word for word in words if word != 'self')})"


def described(title, target, level):
    doc = docstring_parser.parse(inspect.getdoc(target) or "")
    parts = [f"{'#' * level} {title}", f"`{title}{call_of(target)}`" * bool(call_of(target))]
    parts += [doc.short_description, doc.long_description]
    for kind, heading in (("param", "Argument"), ("attribute", "Attribute")):
        rows = [
            (p.arg_name, " ".join(p.description.split())) for p in doc.params if p.args[0] == kind
        ]
        lines = [f"| `{name}` | {text} |" for name, text in rows]
        parts.append("\n".join([f"| {heading} | Meaning |", "|---|---|", *lines]) * bool(rows))
    parts.append(doc.returns and f"Returns: {doc.returns.description}")
    return [part for part in parts if part]


def page():
    parts = [
        "# API reference",
        "`python tools/api_reference.py` makes this page from the docstrings. For the options of a "
        "model or a dataset, run\n`seldzoo fit --model NAME --data NAME --help`. A model's "
        "`predict` is that of its `Runner`.",
    ]
    for section, entries in SECTIONS.items():
        parts.append(f"## {section}")
        for path, members in entries.items():
            parts += described(path, target := pkgutil.resolve_name(path), 3)
            for member in members.split():
                parts += described(f"{target.__name__}.{member}", getattr(target, member), 4)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
