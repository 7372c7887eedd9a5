import numpy as np
import pytest
from scipy.signal import lfilter

import supervox
from supervox.corpus.audio.synthetic import SyntheticSpeaker
from supervox.frontend.wiener import gains_to_taps, reduce_noise

CENTRES = [0, 1, 2, 3, 4, 5, 7, 8, 10, 12, 14, 16, 18, 20, 23, 26, 29, 32, 36, 39, 44, 48, 53, 58, 64]
EPS = np.exp(-10)


def plain_spectra(signal, count):
    padded, taper = np.pad(signal, (20, 300)), 0.5 - 0.5 * np.cos(2 * np.pi * (np.arange(200) + 0.5) / 200)
    fine = abs(np.fft.rfft([padded[80 * t : 80 * t + 200] * taper for t in range(count)], 256)) ** 2
    power = np.c_[(fine[:, :128:2] + fine[:, 1::2]) / 2, fine[:, 128]]
    return power, (power + np.pad(power, ((1, 0), (0, 0)))[:-1]) / 2


def plain_gain(power, smoothed, noise, cleaned):
    first = (0.98 * cleaned + 0.02 * np.maximum(smoothed**0.5 - noise, 0)) / noise
    second = np.maximum(first / (1 + first) * smoothed**0.5 / noise, 0.079432823)
    return second / (1 + second), second / (1 + second) * power**0.5


def plain_block(signal, t, gains, strength=1):
    bands = np.array([np.interp(np.arange(65), CENTRES, peak) for peak in np.eye(25)])
    hertz = np.r_[0, (62.5 * bands @ np.arange(65) / bands.sum(1))[1:-1], 4000]
    widths = np.r_[hertz[1], hertz[2:] - hertz[:-2], 4000 - hertz[23]] / 8000
    mel, lags = 1 - strength + strength * (bands @ gains / bands.sum(1)), np.arange(-8, 9)
    taps = (
        mel
        * widths
        @ np.cos(2 * np.pi * np.outer(hertz, lags) / 8000)
        * (0.5 - 0.5 * np.cos(2 * np.pi * (lags + 8.5) / 17))
    )
    return np.convolve(np.pad(signal, 8)[80 * t : 80 * t + 96], taps, "valid")


def plain_filter(samples):
    """The standard's steps, block by block in float64, started from the quietest blocks."""
    signal, count = samples.astype(float) * 32768, len(samples) // 80
    energy = (signal.reshape(count, 80) ** 2).sum(1)
    live = (np.arange(count) >= 2) & (np.arange(count) < count - 2)
    quiet = np.argsort(np.where(live, np.convolve(energy, np.ones(5), "same"), np.inf))[: int(0.15 * live.sum()) + 1]
    level = 0.5 + 16 * np.log2((64 + energy) / 64)
    power, smoothed = plain_spectra(signal, count)
    floor, noise, cleaned, run, hangover, sums, halfway = (
        level[quiet].mean(),
        (smoothed[quiet] ** 0.5).mean(0),
        0,
        0,
        0,
        [],
        [],
    )
    for t in range(count):
        if live[t]:
            if level[t] - floor < 20:
                floor = max(80, floor + (0.03 if level[t] < floor else 0.01) * (level[t] - floor))
            if level[t] - floor > 15:
                run += 1
            else:
                hangover, run = 15 if run > 4 else hangover, 0
                if not hangover:
                    noise = np.maximum(0.99 * noise + 0.01 * smoothed[t] ** 0.5, EPS)
                hangover = max(0, hangover - 1)
        gains, cleaned = plain_gain(power[t], smoothed[t], noise, cleaned)
        sums.append(cleaned.sum())
        halfway.extend(plain_block(signal, t, gains))

    power, smoothed = plain_spectra(halfway, count)
    known, sums, cleaned, strength, result = power[quiet].mean(0), np.pad(sums, (0, 2), "edge"), 0, 0.8, []
    low = 20 * np.log10(sums[quiet].mean() / (known**0.5).sum())
    for t, seen in enumerate(smoothed):
        if live[t]:
            known = known * (0.9 + 0.1 * seen / (seen + known) * (1 + 1 / (1 + 0.1 * seen / known)))
        gains, cleaned = plain_gain(power[t], seen, known**0.5, cleaned)
        snr = 20 / 3 * np.log10(max(sums[t : t + 3].prod() / (known**0.5).sum() ** 3, 1e-5))
        if live[t] and snr - low < 10:
            low += (0.05 if snr < low else 0.01) * (snr - low)
        if sums[t + 2] > 100:
            strength = min(strength + 0.15, 0.8) if snr < low + 3.5 else max(strength - 0.3, 0.1)
        result.extend(plain_block(halfway, t, gains, strength))
    return lfilter([1, -1], [1, -(1 - 1 / 1024)], result) / 32768


def snr_db(clean, heard):
    """Whatever the overall gain, which the front end ignores."""
    scaled = clean * (heard @ clean) / (clean @ clean)
    return 10 * np.log10((scaled**2).sum() / ((heard - scaled) ** 2).sum())


def in_noise(clean, rng, snr=5):
    return (clean + rng.normal(0, clean.std() * 10 ** (-snr / 20), len(clean))).astype(np.float32)


@pytest.fixture
def clean(rng):
    return SyntheticSpeaker.draw("m", rng).speak(6, rng)


def test_unit_gains_give_the_reference_taps():
    expected = [1, 0.00133, -0.00089, 0.00100, -0.00051, 0.00047, -0.00025, 0.00016, 0.00002]
    np.testing.assert_allclose(gains_to_taps().sum(0), expected, atol=6e-6)


def test_agrees_with_float64(clean, rng):
    noisy = in_noise(clean, rng, 10)
    np.testing.assert_allclose(reduce_noise(noisy), plain_filter(noisy), atol=1e-4 * noisy.std())


@pytest.mark.parametrize("length", [0, 1, 79, 321, 8001])
def test_keeps_the_length_and_silence(rng, length):
    np.testing.assert_array_equal(reduce_noise(np.zeros(length, np.float32)), np.zeros(length))
    filtered = reduce_noise(rng.normal(0, 0.1, length).astype(np.float32))
    assert filtered.shape == (length,) and np.isfinite(filtered).all()


def test_the_opening_does_not_matter(clean, rng):
    onset = 1600 * np.argmax((clean.reshape(-1, 1600) ** 2).sum(1)[:10]) + 600
    noisy = in_noise(clean, rng)
    usual, first = reduce_noise(noisy), slice(onset, onset + 4000)
    assert snr_db(clean, usual) > 5 + 1.5  # a synthetic voice seldom pauses
    assert snr_db(clean[first], reduce_noise(noisy[onset:])[:4000]) > snr_db(clean[first], usual[first]) - 1
    assert snr_db(clean, reduce_noise(np.pad(noisy, (16_000, 0)))[16_000:]) > snr_db(clean, usual) - 0.2


def test_real_speech_gains_snr(shared, rng):
    speech = [supervox.read_audio(path)[0] for path in sorted((shared / "speech/mini/audio").rglob("*.opus"))[::12]]
    assert np.mean([snr_db(each, reduce_noise(in_noise(each, rng))) for each in speech]) > 5 + 4
