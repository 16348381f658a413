"""The contract of every kind of part, as checks that plugin authors run."""

from seldzoo.core import registry
from seldzoo.core.errors import UserError, suggest
from seldzoo.testing import networks, sources
from seldzoo.testing.contract import ContractError

__all__ = ["ContractError", "check", "entries"]

CHECKS = {
    "models": networks.check_model,
    "features": networks.check_features,
    "backbones": networks.check_backbone,
    "heads": networks.check_head,
    "checkpoints": networks.check_checkpoint,
    "taggers": sources.check_tagger,
    "arrays": sources.check_array,
    "data": sources.check_data,
    "metrics": sources.check_metric,
}


def entries(distribution: str | None = None) -> list[tuple[str, str]]:
    """The kind and name of each entry of an installed package, or of all packages."""
    found = [
        (entry["package"].lower().replace("_", "-"), kind, entry["name"])
        for kind, each in registry.KINDS.items()
        for entry in each.describe()
    ]
    wanted = distribution and distribution.lower().replace("_", "-")
    if wanted and wanted not in (packages := sorted({package for package, _, _ in found})):
        raise UserError(
            f"No installed package {wanted!r} has seldzoo entry points. {suggest(wanted, packages)}"
        )
    return [(kind, name) for package, kind, name in found if wanted in (None, package)]


def check(kind: str, name: str) -> str | None:
    """Raise `ContractError` if the entry breaks its contract. Returns what was not checked.

    A class whose options are required, or slow by default, sets `example` to some that will do.
    """
    try:
        example = getattr(registry.KINDS[kind].load(name), "example", {})
        return CHECKS[kind]({"name": name, **example})
    except ContractError:
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, UserError) else f"It raised {error!r}."
        raise ContractError(cause) from error
