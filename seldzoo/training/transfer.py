"""Starting a model from a saved one that may have other classes or another array."""

from torch import nn

from seldzoo.events.classes import canonical
from seldzoo.heads import LabelLinear
from seldzoo.models import Network


def transfer(source: nn.Module, target: nn.Module) -> tuple[list[str], bool]:
    """Copy the weights that fit, output rows by label name.

    Returns:
        Notes on what differs, and whether the target has nothing to learn from scratch.
    """
    saved, state = source.state_dict(), target.state_dict()
    sources, notes, rebuilt, has_new = dict(source.named_modules()), [], set(), False
    for name, module in target.named_modules():
        before = sources.get(name)
        if isinstance(module, LabelLinear) and isinstance(before, LabelLinear):
            fits = (module.values, module.in_features) == (before.values, before.in_features)
            if fits and module.labels != before.labels:
                rows_before = {canonical(label): at for at, label in enumerate(before.labels)}
                kept = [label for label in module.labels if canonical(label) in rows_before]
                new = [module.labels.index(label) for label in kept]
                old = [rows_before[canonical(label)] for label in kept]
                for key in (f"{name}.weight", f"{name}.bias"):
                    rows = state[key].clone().unflatten(0, (module.values, -1))
                    rows[:, new] = saved[key].unflatten(0, (module.values, -1))[:, old]
                    saved[key] = rows.flatten(0, 1)
                fresh = [label for label in module.labels if label not in kept]
                has_new |= bool(fresh)
                notes.append(
                    f"Outputs kept: {', '.join(kept) or 'none'}. New: {', '.join(fresh) or 'none'}."
                )
        if isinstance(module, Network) and not _hears_alike(module, before):
            for key in module.standardise.state_dict():
                saved.pop(f"{name}.standardise.{key}".lstrip("."), None)
    for key, tensor in state.items():
        if key in saved and saved[key].shape == tensor.shape:
            state[key] = saved[key]
        else:
            rebuilt.add(key.rpartition(".")[0])
    target.load_state_dict(state)
    if rebuilt:
        shown = ", ".join(sorted(rebuilt)[:8]) + ", ..." * (len(rebuilt) > 8)
        notes.append(f"Rebuilt, because they do not fit: {shown}.")
    return list(dict.fromkeys(notes)), not (has_new or rebuilt)


def _hears_alike(network: Network, other: object) -> bool:
    """Whether the other network's feature statistics hold for this one."""
    return (
        isinstance(other, Network)
        and network.spec["features"] == other.spec["features"]
        and network.task.sample_rate == other.task.sample_rate
        and (network.features.is_array_free or network.task.array == other.task.array)
    )
