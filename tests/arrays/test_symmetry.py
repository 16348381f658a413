from pathlib import Path

import built_in
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from physics import degrees_apart, unit
from scipy.spatial.transform import Rotation

from seldzoo import UserError, load_array
from seldzoo.arrays.loading import array_file_text
from seldzoo.arrays.pairs import facing_pairs, largest_delay_s
from seldzoo.arrays.symmetry import ambiguity, conversion, swaps
from seldzoo.io.audio import Samples

NAMED = sorted(set(built_in.names("arrays")) - {"microphones", "capsules", "measured"})


def test_the_tetrahedron_has_the_published_eight_swaps():
    orders = {
        "".join(str(at + 1) for at in each.mixing.argmax(1)) for each in swaps(load_array("tetra"))
    }
    assert orders == {"1234", "2413", "4321", "3142", "2143", "1324", "3412", "4231"}


@pytest.mark.parametrize(
    ("name", "count"), [("foa-fuma", 16), ("stereo", 2), ("phone", 8), ("uma-8", 12)]
)
def test_swaps_follow_from_the_geometry(name, count):
    assert len(swaps(load_array(name))) == count


def test_an_irregular_array_has_no_swap_and_no_blind_spot():
    array = load_array(
        {"microphones": [[0.05, 0, 0], [0, 0.03, 0.01], [-0.02, 0, 0.04], [0.01, -0.06, 0]]}
    )
    assert len(swaps(array)) == 1
    assert str(ambiguity(array)) == "tells all directions apart"


def test_a_tilted_flat_array_folds_through_its_own_plane():
    array = load_array({"microphones": [[0.05, 0, 0.05], [0, 0.03, 0], [-0.02, 0.01, -0.02]]})
    np.testing.assert_allclose(np.abs(ambiguity(array).normals), [[0.7071, 0, 0.7071]], atol=1e-3)


def test_only_exact_conversions_exist():
    foa = load_array("foa")
    fuma = [[2**0.5, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 1, 0, 0]]
    np.testing.assert_allclose(conversion(load_array("foa-fuma"), foa), fuma, atol=1e-8)
    assert conversion(load_array("em32"), load_array("tetra")).argmax(1).tolist() == [5, 9, 25, 21]
    assert conversion(load_array("tetra"), foa) is None
    assert conversion(load_array("stereo"), foa) is None


def test_the_phones_pairs_are_the_papers_and_their_delay_goes_round_the_body():
    phone = load_array("phone")
    pairs = facing_pairs(phone, np.array([1, 0, 0]))
    assert pairs.argmax(2).tolist() == [[0, 2], [1, 3]]
    assert largest_delay_s(phone, pairs) == pytest.approx(145e-6, abs=5e-6)


def test_a_devices_microphones_are_picked_from_its_stream():
    stream = Samples(np.arange(6.0)[:, None], 16000)
    assert load_array("respeaker-usb").microphones_of(stream).read().ravel().tolist() == [
        1,
        2,
        3,
        4,
    ]


@pytest.mark.parametrize(
    "spec",
    [*NAMED, {"microphones": [[0, 0.1], [0, 0]], "channels": [3, 1], "turn": {"yaw": 30}}],
    ids=str,
)
def test_an_array_file_describes_its_array(spec):
    Path("a.yaml").write_text(array_file_text(load_array(spec)))
    assert load_array("a.yaml") == load_array(spec)


RING = 0.04 * unit(np.arange(6) * 60, 0)


@pytest.mark.parametrize("roll", [0, 44, 46, 90, 135, 180, -100])
@pytest.mark.parametrize(("faces", "sign"), [({}, 1), ({"faces": "Down"}, -1)])
def test_the_side_that_a_board_faces_follows_its_turn(roll, faces, sign):
    board = load_array({"microphones": RING.tolist(), "turn": {"roll": roll}} | faces)
    faced = sign * np.array([0, -np.sin(np.radians(roll)), np.cos(np.radians(roll))])
    np.testing.assert_allclose(ambiguity(board).fold(-faced), faced, atol=1e-6)
    assert load_array(board.spec) == board


def test_a_line_that_is_turned_round_faces_the_back():
    line = load_array({"name": "playstation-eye", "turn": {"yaw": 180}})
    np.testing.assert_allclose(ambiguity(line).fold(unit(30, 0)), unit(150, 0), atol=1e-6)
    with pytest.raises(UserError, match="cannot tell up from down"):
        load_array({"name": "respeaker-hat", "faces": "front"})


@given(st.integers(-70, 70), st.integers(0, 359))
def test_a_tilted_board_typed_to_the_millimetre_is_flat_and_faces_up(tilt, heading):
    rotation = Rotation.from_euler("xz", [tilt, heading], degrees=True)
    board = load_array({"microphones": rotation.apply(RING).round(3).tolist()})
    (normal,) = ambiguity(board).normals
    assert degrees_apart(normal, rotation.apply([0, 0, 1])) < 1.5


@pytest.mark.parametrize(
    ("name", "text", "channels"),
    [
        ("a.yaml", "microphones: [[5.03, 2, 1.2], [4.97, 2, 1.2]]", None),
        (
            "a.XML",
            '<MicArray><pos x=" 0.03" y="0" z="0"/><pos x="-.03" y="0" z="0"/></MicArray>',
            None,
        ),
        (
            "a.cfg",
            "map: (3, 2);\n# mu = (9, 9, 9);\n{mu = ( +0.03, 0, 0 );}, {mu=(-0.03,0,0)}; mu = 0.3;",
            (2, 1),
        ),
    ],
)
def test_positions_from_a_rooms_corner_or_another_program(name, text, channels):
    Path(name).write_text(text)
    np.testing.assert_allclose(load_array(name).positions, [[0.03, 0, 0], [-0.03, 0, 0]], atol=1e-9)
    assert load_array(name).channel_map == channels
