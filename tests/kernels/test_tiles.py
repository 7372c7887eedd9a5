import numba
import numpy as np
import pytest

from supervox.arrays import all_finite
from supervox.kernels.halves import as_float32
from supervox.kernels.products import multiply, pack_panels


@numba.njit
def product(left, rows, panels, out):
    multiply(left, rows, panels, out)


@pytest.mark.parametrize(("rows", "inner", "columns"), [(1, 1, 64), (13, 95, 192), (18, 119, 64)])
def test_agrees_with_float64_and_writes_only_whole_tiles(rng, rows, inner, columns):
    left, right = rng.standard_normal((24, inner + 3), np.float32), rng.standard_normal((inner, columns), np.float32)
    product(left, rows, pack_panels(right), out := np.full((24, columns), np.nan, np.float32))
    np.testing.assert_allclose(out[:rows], left[:rows, :inner].astype(float) @ right, atol=2e-5)
    assert np.isnan(out[18:]).all()


def test_every_half_widens_as_in_numpy():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(256, 256).T[::2]
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(as_float32(halves), halves.astype(np.float32))


def test_every_half_is_known_for_finite_or_not():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert all_finite(halves[np.isfinite(halves)]) and all_finite(halves[:0])
    assert not any(all_finite(np.array([1, each], np.float16)) for each in halves[~np.isfinite(halves)])
