import numpy as np
import pytest

from supervox.kernels.products import narrow_product


@pytest.mark.parametrize("order", ["C", "F", "strided"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 5000, 16), (100, 33, 17), (12, 900, 72), (5, 4, 0), (0, 4, 3)])
def test_agrees_with_float64(rng, shape, order):
    rows, inner, columns = shape
    large, narrow = rng.normal(size=(rows, 2 * inner))[:, ::2], rng.normal(size=(inner, columns))
    given = large if order == "strided" else np.asarray(large, np.float32, order)
    np.testing.assert_allclose(narrow_product(given, narrow), large @ narrow, atol=1e-5 * inner**0.5)


def test_sizes_must_fit():
    with pytest.raises(ValueError, match="do not fit"):
        narrow_product(np.ones((3, 4)), np.ones((5, 2)))
