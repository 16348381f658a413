import h5py
import numpy as np
import pytest
from physics import SPEED, unit
from scipy import special

from seldzoo import Array, UserError, load_array, registry
from seldzoo.arrays import scattering
from seldzoo.arrays.box import Box, grid_panels
from seldzoo.core.geometry import sphere_grid

# Channel 0 over channel 2, as (dB, microseconds earlier), from an independent converged solve.
PHONE = {
    (250, 0): (0.0, 145),
    (250, 40): (0.1, 111),
    (2000, 0): (5.8, 144),
    (2000, 40): (4.5, 81),
    (4000, 0): (10.5, 107),
    (4000, 40): (10.2, 62),
}


@pytest.mark.parametrize(("hertz", "azimuth"), PHONE)
def test_the_phones_shadow_and_delay(hertz, azimuth):
    gains = registry.arrays.create("phone").response([[azimuth, 0]], np.linspace(50, hertz, 80))[0]
    ratio = gains[0] / gains[2]
    level_db, lead_us = PHONE[hertz, azimuth]
    assert 20 * np.log10(abs(ratio[-1])) == pytest.approx(level_db, abs=0.2)
    assert np.unwrap(np.angle(ratio))[-1] / (2 * np.pi * hertz) * 1e6 == pytest.approx(
        lead_us, abs=2
    )


def rigid_sphere(cosines, ka):
    """Incident plus scattered pressure on the surface, term by term."""
    n = np.arange(40)[:, None]
    hankel, slope = (
        special.spherical_jn(n, ka, d) - 1j * special.spherical_yn(n, ka, d) for d in (0, 1)
    )
    radial = special.spherical_jn(n, ka) - special.spherical_jn(n, ka, True) / slope * hankel
    return ((2 * n + 1) * 1j**n * radial * special.eval_legendre(n, cosines)).sum(0)


@pytest.mark.parametrize("ka", [0.4, 1.5, np.pi, 4.493, 6])  # two of them interior resonances
def test_the_solver_and_the_series_match_the_rigid_sphere(ka):
    radius, ticks = 0.042, np.linspace(0, 90, 19)
    hertz, vectors, normal = (
        np.array([ka * SPEED / (2 * np.pi * radius)]),
        sphere_grid(60),
        unit(42.5, 32.5),
    )
    expected = rigid_sphere(vectors @ normal, ka)
    panels = grid_panels(radius * unit(*np.meshgrid(ticks, ticks)))
    (table,) = scattering.solve(panels, radius * normal[None], hertz)[0]
    solved = scattering.harmonics(vectors, round(len(table) ** 0.5) - 1) @ table
    np.testing.assert_allclose(solved, expected, atol=0.03)
    array = load_array(
        {"microphones": (radius * np.array([normal, -normal])).tolist(), "body": {"sphere": radius}}
    )
    np.testing.assert_allclose(array.steer(vectors, hertz)[:, 0, 0], expected, atol=2e-3)


def test_a_users_box_is_solved_once_and_casts_a_shadow(monkeypatch):
    monkeypatch.setattr("seldzoo.arrays.box.MOST_PANELS", 300)
    arguments = np.array([0.04, 0.1, 0.1]), np.array([[0.02, 0.01, 0], [-0.02, 0.01, 0]])
    ahead, hertz = unit(0, 0)[None], np.array([20.0, 6000.0])
    gains = np.abs(Box(*arguments).steer(ahead, hertz)[0])
    np.testing.assert_allclose(gains[:, 0], 1, atol=0.02)
    assert gains[0, 1] > 1.2 > 1 > gains[1, 1]
    monkeypatch.setattr(scattering, "solve", None)
    np.testing.assert_array_equal(np.abs(Box(*arguments).steer(ahead, hertz)[0]), gains)


def test_a_nearer_microphone_hears_earlier():
    gains = load_array({"microphones": [[0.1, 0], [0, 0]]}).response([[0, 0]], [500])[0, :, 0]
    assert np.angle(gains[0] / gains[1]) == pytest.approx(2 * np.pi * 500 * 0.1 / SPEED)


@pytest.mark.parametrize(
    ("name", "gains"),
    [
        ("foa", [1, 0.75, 0.5, 0.433]),
        ("foa-n3d", [1, 1.299, 0.866, 0.75]),
        ("foa-fuma", [0.707, 0.433, 0.75, 0.5]),
        ("stereo", [1.75, 0.25]),
    ],
)
def test_coincident_formats(name, gains):
    np.testing.assert_allclose(
        load_array(name).response([[60, 30]], [1000])[0, :, 0], gains, atol=1e-3
    )


def test_an_upside_down_recorder_hears_left_as_right_and_up_as_down():
    turned = load_array({"name": "tetra", "turn": {"roll": 180}})
    upright = load_array("tetra").response([[-60, -30]], [2000])
    np.testing.assert_allclose(turned.response([[60, 30]], [2000]), upright, atol=1e-9)
    facing_left = load_array({"name": "foa", "turn": {"yaw": 90}}).response([[90, 0]], [1000])
    np.testing.assert_allclose(facing_left[0, :, 0], [1, 0, 0, 1], atol=1e-9)


def test_a_sofa_file_gives_back_the_responses_between_its_measurements(tmp_path):
    truth, grid = load_array("tetra"), sphere_grid(600)
    hertz = np.fft.rfftfreq(128, 1 / 16000)
    taps = np.roll(
        np.fft.irfft(truth.steer(grid, hertz) * np.cos(np.pi * hertz / 16000) ** 0.5), 24, 2
    )
    with h5py.File("a.sofa", "w") as sofa:
        sofa["Data.IR"], sofa["Data.SamplingRate"], sofa["SourcePosition"] = taps, [16000], grid
        sofa["SourcePosition"].attrs["Type"] = "cartesian"
    own, other = (
        each.response([[33, 12], [-120, -50]], [500, 3000])
        for each in (load_array("a.sofa"), truth)
    )
    np.testing.assert_allclose(own / own[:, :1], other / other[:, :1], rtol=0.12)


def test_the_rigid_sphere_agrees_with_a_measured_eigenmike(shared):
    path = shared / "data/responses/EM32_Directivity.sofa"
    with pytest.raises(UserError, match="colatitude"):
        load_array(path)
    measured = load_array({"sofa": path, "colatitude": True})
    open_air = load_array({"microphones": load_array("em32").positions.tolist()})

    def likeness(array):
        own, other = (
            each.steer(measured.vectors, np.array([1000.0, 2500, 5000]))
            for each in (array, measured)
        )
        return (
            abs((own * other.conj()).sum(1))
            / np.linalg.norm(own, axis=1)
            / np.linalg.norm(other, axis=1)
        ).mean(0)

    assert (likeness(load_array("em32")) > 0.96).all()
    assert (likeness(open_air)[1:] < 0.93).all()


def test_a_measured_head_hears_the_left_with_its_left_ear(shared):
    head = load_array(shared / "data/responses/mit_kemar_normal_pinna.sofa")
    left, right = head.response([[90, 0]], [300, 4000])[0]
    assert abs(left[1]) > 2 * abs(right[1])
    assert 6e-4 < np.angle(left[0] / right[0]) / (2 * np.pi * 300) < 9e-4


@pytest.mark.parametrize("who_turns", ["source", "listener"])
def test_sofa_directions_are_those_that_the_listener_sees(who_turns):
    azimuths, place = np.arange(0, 360, 30), np.array([[4.0, 2, 1.5]])
    taps = np.zeros((12, 2, 64))
    taps[:, :, 20] = 1
    with h5py.File("a.sofa", "w") as sofa:
        sofa["Data.IR"], sofa["Data.SamplingRate"], sofa["ListenerPosition"] = taps, [48000], place
        if who_turns == "source":  # round a listener who looks along y
            sofa["SourcePosition"], sofa["ListenerView"] = (
                place + unit(azimuths + 90, 0),
                [[0, 1, 0]],
            )
        else:
            sofa["SourcePosition"] = place + np.array([2, 0, 0])
            sofa["ListenerView"] = np.column_stack([-azimuths, np.zeros(12), np.ones(12)])
            sofa["ListenerView"].attrs["Type"] = "spherical"
        sofa["SourcePosition"].attrs["Type"] = "cartesian"
    np.testing.assert_allclose(load_array("a.sofa").vectors, unit(azimuths, 0), atol=1e-4)


def test_a_plugin_array_whose_geometry_changes_gets_another_key():
    class Pair(Array):
        channels, spacing_m = 2, 0.1

        def steer(self, vectors, frequencies_hz):
            lead_s = vectors[:, 1:2] * [0, self.spacing_m] / 343
            return np.exp(2j * np.pi * lead_s[..., None] * frequencies_hz)

    before = Pair().key
    assert Pair().key == before
    Pair.spacing_m = 0.101
    assert Pair().key != before
