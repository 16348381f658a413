import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from physics import ambix, degrees_apart, noise, plane_wave, unit

from seldzoo import Task
from seldzoo.features.beams import Beams

CLUSTER = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1], [0.3, 0, 1.2]])
RING = 0.03 * unit(np.arange(4) * 90, 0)
LINE = np.array([[0, -0.1, 0], [0, 0.1, 0]])


def beams_for(positions):
    array = "foa" if positions is None else {"microphones": positions.tolist()}
    return Beams(Task(["a"], array, 16000))


def vectors(beams, audio):
    """(band, xyz), averaged over time."""
    return beams.extract(torch.from_numpy(audio)[None])[0, -3:].mean(1).T.numpy()


AMBISONIC = beams_for(None)


@given(st.integers(-180, 180), st.integers(-90, 90))
def test_ambisonic_vectors_point_at_the_source(azimuth, elevation):
    found = vectors(AMBISONIC, ambix(noise(0.5, 16000), azimuth, elevation))
    assert degrees_apart(found, unit(azimuth, elevation)).max() < 2


@pytest.mark.parametrize(
    ("positions", "source", "heard", "bands"),
    [
        (0.02 * CLUSTER, (130, -25), (130, -25), slice(48, 64)),  # aliased from 3 kHz up
        (0.12 * CLUSTER, (130, -25), (130, -25), slice(16, 36)),  # and from 500 Hz
        (RING, (-70, -40), (-70, 40), slice(32, 64)),
        (LINE, (150, 0), (30, 0), slice(4, 16)),
    ],
)
def test_spaced_microphones_point_at_the_source(positions, source, heard, bands):
    found = vectors(beams_for(positions), plane_wave(noise(1, 16000), 16000, positions, *source))
    assert np.median(degrees_apart(found[bands], unit(*heard))) < 4


def test_a_diffuse_field_gives_short_vectors_even_on_a_flat_array():
    beams, heights = beams_for(RING), np.degrees(np.arcsin(np.linspace(-1, 1, 300)))
    audio = sum(
        plane_wave(noise(2, 16000, at), 16000, RING, 137.5 * at, height)
        for at, height in enumerate(heights)
    )
    wave = plane_wave(noise(2, 16000), 16000, RING, 0, 60)
    diffuse, direct = (vectors(beams, each.astype("f"))[40:] for each in (audio, wave))
    assert np.linalg.norm(diffuse, axis=1).mean() < 0.25 * np.linalg.norm(direct, axis=1).mean()


def test_a_frame_does_not_depend_on_how_the_audio_is_cut():
    audio = torch.randn(2, 4, 16000 * 23, generator=torch.Generator().manual_seed(0))
    whole, part = AMBISONIC.extract(audio), AMBISONIC.extract(audio[1:, :, 1600 * 99 : 1600 * 120])
    torch.testing.assert_close(part[0, :, 1:-1], whole[1, :, 100:119], atol=1e-3, rtol=0)
