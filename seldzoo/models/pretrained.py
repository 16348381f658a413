"""The checkpoints that ship with seldzoo. Each folder also holds a card and a recipe."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seldzoo.models.any_array import AnyArray

PACKAGE = Path(__file__).parents[1]


def _folder(name: str) -> Path:
    """Inside the package once installed, and beside it in a checkout."""
    home = PACKAGE if (PACKAGE / "checkpoints").is_dir() else PACKAGE.parent
    return home / "checkpoints" / name


TAGGER_FILE = _folder("everyday-tagger") / "tagger.safetensors"


def any_array() -> "AnyArray":
    """Speech, 56 everyday sounds and `other`, on any array. The default."""
    from seldzoo.models.any_array import AnyArray
    from seldzoo.models.saving import load
    from seldzoo.models.tagger import TaggerNetwork

    return AnyArray.of(load(locator()), TaggerNetwork.shipped())


def locator() -> Path:
    """Where sources are, whatever they are, on any array: `any-array` without names."""
    return _folder("locator")


def hierarchical_phone() -> Path:
    """Speech from the front or back of the `phone`, and something else, second by second."""
    return _folder("hierarchical-phone")


def flat_phone() -> Path:
    """The same from the hierarchical paper's flat baseline."""
    return _folder("flat-phone")


def swift_any_array() -> Path:
    """Speech, ten everyday sounds and `other` on any array, by a `swift` that seeks each one."""
    return _folder("swift-any-array")


def swift_foa() -> Path:
    """Speech and ten everyday sounds in ambisonics, by `swift`."""
    return _folder("swift-foa")


def seld_tcn_foa() -> Path:
    """The same by SELD-TCN's network, on intensity features."""
    return _folder("seld-tcn-foa")


def seldnet_foa() -> Path:
    """The same by SELDnet's network, on intensity features."""
    return _folder("seldnet-foa")
