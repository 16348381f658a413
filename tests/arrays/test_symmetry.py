from pathlib import Path

import built_in
import numpy as np
import pytest
from physics import ambix, noise

from seldzoo import UserError, load_array
from seldzoo.arrays.checks import ENERGY_RATIOS, check_recording, energy_ratio, probes
from seldzoo.arrays.loading import array_file_text
from seldzoo.arrays.pairs import facing_pairs, largest_delay_s
from seldzoo.arrays.symmetry import ambiguity, conversion, swaps
from seldzoo.io.audio import AudioFile, Samples

NAMED = sorted(set(built_in.names("arrays")) - {"microphones", "measured"})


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


def test_ambisonics_in_another_convention_is_refused():
    audio = ambix(noise(1), 50, 20)
    check_recording(Samples(audio, 24000), load_array("foa"))
    audio[1:] *= 3**0.5
    with pytest.raises(UserError, match=r"3\.0 times"):
        check_recording(Samples(audio, 24000), load_array("foa"))


@pytest.mark.parametrize(
    "spec",
    [*NAMED, {"microphones": [[0, 0.1], [0, 0]], "channels": [3, 1], "turn": {"yaw": 30}}],
    ids=str,
)
def test_an_array_file_describes_its_array(spec):
    Path("a.yaml").write_text(array_file_text(load_array(spec)))
    assert load_array("a.yaml") == load_array(spec)


def test_real_ambisonics_passes_as_its_own_convention(shared):
    for name, array in (("starss23/clip_foa", "foa"), ("tau2019/split1_ir0_ov1_1_foa", "foa-n3d")):
        audio = AudioFile(shared / f"data/recordings/{name}.flac")
        check_recording(audio, load_array(array))
        energies = np.square(np.diff(audio.at_rate(8000).read())).sum(1)
        assert energies[1:].sum() / energies[0] == pytest.approx(ENERGY_RATIOS[array], rel=0.3)


def test_a_loud_standing_wave_or_plain_noise_is_no_evidence_of_a_convention():
    audio = ambix(noise(1), 50, 20)
    audio[3] += np.sin(2 * np.pi * 1000 * np.arange(24000) / 24000)
    assert energy_ratio(probes(Samples(audio, 24000)), 24000) == pytest.approx(1, abs=0.1)
    unrelated = Samples(np.stack([noise(1, seed=at) for at in range(4)]), 24000)
    assert np.isnan(energy_ratio(probes(unrelated), 24000))
