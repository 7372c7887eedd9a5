from types import SimpleNamespace

import kaldi_native_fbank as knf
import numpy as np
import pytest
from scipy.fft import dct
from scipy.linalg import solve_toeplitz
from scipy.ndimage import correlate1d
from scipy.signal import lfilter

from supervox.corpus.audio.synthetic import SyntheticSpeaker, through_channel
from supervox.frontend._cepstra import fft_tables, power_spectra
from supervox.frontend.cepstra import CepstrumSettings, cepstra, with_derivatives

VARIANTS = [
    {},
    {"rate": 16000, "low_hz": 20, "high_hz": 7600, "filters": 30, "cepstra": 20},
    {"window_ms": 20, "filters": 5, "cepstra": 4},
]


@pytest.fixture
def samples(rng):
    return through_channel(SyntheticSpeaker.draw("f", rng).speak(3, rng), "tel", rng).astype(np.float32) + 0.01


@pytest.mark.parametrize("changes", VARIANTS)
def test_agrees_with_kaldi(samples, changes):
    settings = CepstrumSettings(**changes)
    options = knf.MfccOptions()
    options.frame_opts.samp_freq, options.frame_opts.frame_length_ms = settings.rate, settings.window_ms
    options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
    options.mel_opts.low_freq, options.mel_opts.high_freq = settings.low_hz, settings.high_hz
    options.mel_opts.num_bins, options.num_ceps = settings.filters, settings.cepstra
    options.use_energy, options.cepstral_lifter = False, 0
    kaldi = knf.OnlineMfcc(options)
    kaldi.accept_waveform(settings.rate, (samples * 32768).tolist())
    kaldi.input_finished()
    expected = np.array([kaldi.get_frame(t) for t in range(kaldi.num_frames_ready)])
    np.testing.assert_allclose(cepstra(samples, settings)[0], expected, atol=1e-3)


def test_agrees_with_float64(samples):
    frames = np.lib.stride_tricks.sliding_window_view(samples.astype(float) * 32768, 200)[::80]
    frames = frames - frames.mean(1, keepdims=True)
    frames = frames - 0.97 * np.c_[frames[:, 0], frames[:, :-1]]
    power = abs(np.fft.rfft(frames * np.hamming(200), 256)) ** 2
    edges = np.linspace(np.log1p(300 / 700), np.log1p(3400 / 700), 26)
    bins = np.log1p(np.arange(129) * 31.25 / 700)
    bank = np.array([np.interp(bins, edges[i : i + 3], [0, 1, 0]) for i in range(24)])
    static = dct(np.log(power @ bank.T), norm="ortho")[:, :16]
    first = correlate1d(static, np.arange(-2, 3) / 10, axis=0, mode="nearest")
    second = correlate1d(first, np.arange(-2, 3) / 10, axis=0, mode="nearest")

    found = with_derivatives(cepstra(samples, CepstrumSettings())[0])
    assert found.shape[1] == 47
    np.testing.assert_allclose(found, np.c_[static[:, 1:], first, second], atol=2e-4)


@pytest.mark.parametrize(("length", "frames"), [(0, 0), (199, 0), (200, 1), (279, 1), (280, 2), (10_440, 129)])
def test_only_whole_windows_make_frames(samples, length, frames):
    static, decibels = cepstra(samples[:length], CepstrumSettings())
    assert with_derivatives(static).shape == (frames, 47)
    assert decibels.shape == (frames,)


def test_energy_is_flat_within_the_band_and_ignores_hum():
    tones = [np.sin(2 * np.pi * hertz * np.arange(800) / 8000) for hertz in (50, 600, 1500, 2800)]
    hum, *inside = (cepstra(tone, CepstrumSettings())[1].mean() for tone in tones)
    assert np.ptp(inside) < 1
    assert hum < min(inside) - 30


def plain_spectra(samples, settings):
    frames = np.lib.stride_tricks.sliding_window_view(32768 * samples.astype(float), settings.window)[:: settings.shift]
    frames = frames - frames.mean(1, keepdims=True)
    frames = (frames - settings.preemphasis * np.c_[frames[:, :1], frames[:, :-1]]) * np.hamming(settings.window)
    return frames, abs(np.fft.rfft(frames, settings.fft_size)) ** 2


@pytest.mark.parametrize("seed", range(12))
def test_spectra_of_any_size_agree_with_numpys(seed):
    rng = np.random.default_rng(seed)
    window, shift, count = int(2 ** rng.uniform(4.4, 12)), rng.integers(4, 300), rng.integers(1, 40)
    sizes = SimpleNamespace(window=window, shift=shift, preemphasis=0.9, fft_size=1 << (window - 1).bit_length())
    samples = rng.normal(0.1, 0.1, window + shift * count - 1).astype(np.float32)
    taper, power = (
        (32768 * np.hamming(window)).astype(np.float32),
        np.empty((-(-count // 16), sizes.fft_size // 2 + 1, 16), np.float32),
    )
    power_spectra(samples, shift, np.float32(0.9), taper, *fft_tables(sizes.fft_size), power)
    expected = plain_spectra(samples, sizes)[1]
    np.testing.assert_allclose(np.concatenate(power.mT)[:count], expected, rtol=1e-4, atol=1e-6 * expected.mean())


def all_pole_cepstra(lags):
    """From the model's own log spectrum, with no recursion."""
    taps = solve_toeplitz(lags[:-1], lags[1:])
    found = np.fft.irfft(-np.log(abs(np.fft.rfft(np.r_[1, -taps], 1 << 14)) ** 2))[: len(lags)]
    return np.r_[np.log(lags[0] - taps @ lags[1:]), found[1:]]


def test_lpcc_of_the_whole_band_is_linear_prediction_of_the_frame(samples):
    settings = CepstrumSettings(analysis="lpcc", low_hz=0, high_hz=4000)
    frames, _ = plain_spectra(samples, settings)
    expected = [all_pole_cepstra(np.correlate(frame, frame, "full")[199:215]) for frame in frames]
    np.testing.assert_allclose(cepstra(samples, settings)[0], expected, atol=2e-3)


@pytest.mark.parametrize("rasta", [False, True])
@pytest.mark.parametrize("analysis", ["cosine", "plp"])
def test_linear_filters_plp_and_rasta_agree_with_plain_versions(samples, analysis, rasta):
    settings = CepstrumSettings(analysis=analysis, scale="linear", rasta=rasta)
    edges, hertz = np.linspace(300, 3400, 26), np.fft.rfftfreq(256, 1 / 8000)
    bank = np.array([np.interp(hertz, edges[at : at + 3], [0, 1, 0]) for at in range(24)])
    logs = np.log(plain_spectra(samples, settings)[1] @ bank.T)
    if rasta:
        slopes = correlate1d(logs, [-0.2, -0.1, 0, 0.1, 0.2], axis=0, mode="nearest")
        logs = lfilter([1], [1, -0.98], slopes, axis=0)
    expected = dct(logs, norm="ortho")[:, :16]
    if analysis == "plp":
        squares = edges[1:-1] ** 2
        loudness = np.exp(logs) * (squares / (squares + 400**2)) ** 2 * (squares + 1200**2) / (squares + 3100**2)
        lags = np.fft.irfft(np.pad(np.cbrt(loudness), ((0, 0), (1, 1)), "edge"))[:, :16]
        expected = list(map(all_pole_cepstra, lags))
    np.testing.assert_allclose(cepstra(samples, settings)[0], expected, atol=2e-3)


@pytest.mark.parametrize("analysis", ["plp", "lpcc"])
def test_silence_and_a_pure_tone_give_finite_predictions(analysis):
    tone = np.r_[np.zeros(2000), np.sin(np.arange(4000) * np.pi / 4), np.ones(2000)]
    assert np.isfinite(cepstra(tone, CepstrumSettings(analysis=analysis, cepstra=24))[0]).all()
