"""The checkpoints that ship with seldzoo. Each folder also holds a card and a recipe."""

from pathlib import Path
from typing import TYPE_CHECKING

from seldzoo.io.hubs import shipped

if TYPE_CHECKING:
    from seldzoo.models.any_array import AnyArray

TAGGER_FILE = shipped("everyday-tagger") / "tagger.safetensors"


def any_array() -> "AnyArray":
    """Speech, 56 everyday sounds and `other`, on any array. The default."""
    from seldzoo.models.any_array import AnyArray
    from seldzoo.models.saving import load
    from seldzoo.models.tagger import TaggerNetwork

    return AnyArray.of(load(locator()), TaggerNetwork.shipped())


def locator() -> Path:
    """Where sources are, whatever they are, on any array: `any-array` without names."""
    return shipped("locator")


def hierarchical_phone() -> Path:
    """Whether speech comes from the front or back of the `phone`, second by second."""
    return shipped("hierarchical-phone")


def flat_phone() -> Path:
    """Speech from the front or back of the `phone`, by the hierarchical paper's flat baseline."""
    return shipped("flat-phone")


def swift_any_array() -> Path:
    """Speech, ten everyday sounds and `other` on any array, by one `swift` network."""
    return shipped("swift-any-array")


def swift_foa() -> Path:
    """Speech and ten everyday sounds in ambisonics, by `swift`."""
    return shipped("swift-foa")


def seld_tcn_foa() -> Path:
    """Speech and ten everyday sounds in ambisonics, by SELD-TCN's backbone."""
    return shipped("seld-tcn-foa")


def seldnet_foa() -> Path:
    """Speech and ten everyday sounds in ambisonics, by SELDnet's backbone."""
    return shipped("seldnet-foa")
