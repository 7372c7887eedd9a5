import numpy as np
import pytest
from scipy.signal import lfilter, resample_poly

from supervox.corpus.audio.synthetic import SyntheticSpeaker, through_channel
from supervox.errors import AudioError
from supervox.frontend.features import FrontEnd


@pytest.fixture
def samples(rng):
    return through_channel(SyntheticSpeaker.draw("m", rng).speak(8, rng), "tel", rng)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_other_rates_give_the_same_frames(samples, rate):
    frontend = FrontEnd(normalisation="none")
    expected = frontend.extract(samples, 8000).astype(float)
    found = frontend.extract(resample_poly(samples, rate, 8000), rate).astype(float)
    assert len(found) == pytest.approx(len(expected), abs=3)
    np.testing.assert_allclose(found.mean(0), expected.mean(0), atol=0.05)


def test_gain_does_not_matter(samples):
    loud, quiet = (FrontEnd().extract(samples * gain, 8000) for gain in (1, 1 / 64))
    assert loud.shape == quiet.shape
    assert abs(loud - quiet).mean() < 1e-4


@pytest.mark.parametrize("kind", ["empty", "zeros", "offset", "hiss", "rumble", "tone", "padded hiss"])
@pytest.mark.parametrize("wiener", [False, True])
def test_steady_signals_hold_no_speech(rng, kind, wiener):
    hiss = rng.normal(0, 0.01, 160_000)
    signals = {
        "empty": hiss[:0],
        "zeros": 0 * hiss,
        "offset": 0 * hiss + 0.3,
        "hiss": hiss,
        "rumble": lfilter([1], [1, -0.95], hiss),
        "tone": np.sin(np.arange(160_000) * 0.7),
        "padded hiss": np.pad(hiss, 80_000),
    }
    assert len(FrontEnd(wiener=wiener).extract(signals[kind], 8000)) < 20


def test_refuses_what_it_cannot_use(samples):
    with pytest.raises(AudioError, match="6000 Hz, too low"):
        FrontEnd().extract(samples, 6000)
    for value in (np.nan, np.inf, 1e30):
        with pytest.raises(AudioError, match="NaN, infinite"):
            FrontEnd().extract(np.r_[samples, value], 8000)
