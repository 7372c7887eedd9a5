import numpy as np
import pytest
from scipy.signal import fftconvolve, welch

from supervox.corpus.audio.augmentation import Effects, Variant, _convolve
from supervox.corpus.audio.synthetic import SyntheticSpeaker

NONE = dict.fromkeys(("reverberation", "noise", "handset", "codec"), 0)


@pytest.fixture
def speech(rng):
    samples = SyntheticSpeaker.draw("f", rng).speak(2, rng)
    return np.r_[samples / abs(samples).max() / 2, np.zeros(8000)].astype(np.float32)


def copy(samples, rate=8000, seed=0, identity="a", **effects):
    return Variant(effects=Effects(**NONE | effects), seed=(seed,)).apply(samples, rate, identity)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_a_copy_follows_from_its_seed_and_audio_and_keeps_its_length(speech, rate):
    every = dict.fromkeys(NONE, 1)
    for seed in range(12):
        found = copy(speech[: -seed - 1], rate, seed, **every)
        assert found.shape == speech[: -seed - 1].shape and found.dtype == np.float32 and 0.1 < abs(found).max() <= 1.1
    first = copy(speech, rate, **every)
    assert np.array_equal(first, copy(speech, rate, **every))
    assert not any(
        np.allclose(first, copy(speech, rate, **every, **other)) for other in ({"seed": 1}, {"identity": "b"})
    )
    assert not copy(np.zeros(8000, np.float32), rate, **every).any()


def test_each_effect_does_what_it_says(speech):
    def pause_db(samples):
        return 20 * np.log10(samples[16_400:17_200].std() / samples[:16_000].std() + 1e-9)

    assert pause_db(copy(speech)) < -80 < pause_db(copy(speech, reverberation=1)) < -3
    ratios = [pause_db(copy(speech, seed=seed, noise=1, snr_db=(20, 20))) for seed in range(20)]
    assert np.median(ratios) == pytest.approx(-22, abs=4)  # a third of the file is silent
    hiss = np.random.default_rng(0).normal(0, 0.1, 80_000).astype(np.float32)
    power = welch(copy(hiss, handset=1), 8000, nperseg=400)[1]
    assert max(power[2], power[-2]) < power[25:125].mean() / 10
    coded, plain = copy(speech, codec=1), copy(speech)
    assert 0.9 < np.corrcoef(coded, plain)[0, 1] < 1 - 1e-6


def test_speed_moves_every_frequency():
    tone = np.sin(2 * np.pi * 1000 * np.arange(8800) / 8000).astype(np.float32)
    faster = Variant(speed=1.1).apply(tone, 8000, "a")
    assert len(faster) == 8000 and abs(np.fft.rfft(faster)).argmax() == 1100


@pytest.mark.parametrize(("length", "taps"), [(900, 500), (70_001, 500), (200_000, 6400)])
def test_convolution_agrees_with_scipy(rng, length, taps):
    samples, response = rng.normal(size=length), rng.normal(size=taps) / taps**0.5
    np.testing.assert_allclose(_convolve(samples, response, 8000), fftconvolve(samples, response)[:length], atol=1e-5)
