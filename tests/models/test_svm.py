import numpy as np
import pytest
from sklearn.svm import SVC

from supervox.models.linear import products
from supervox.models.supervectors import unit_length
from supervox.models.svm import InseparableError, retrain_svms, train_svms


def vectors(rng, count, dimensions):
    return unit_length((rng.normal(size=(count, dimensions)) + 0.2).astype(np.float32))


def peer(target, negatives):
    examples = np.vstack([negatives, target]).astype(float)
    return SVC(kernel="linear", C=1e6, tol=1e-9).fit(examples, np.arange(len(examples)) == len(negatives))


@pytest.mark.parametrize(("count", "dimensions"), [(1, 50), (2, 47), (40, 1504), (700, 1000), (900, 20)])
def test_decision_values_agree_with_svc(rng, count, dimensions):
    negatives, targets, tests = (vectors(rng, rows, dimensions) for rows in (count, 3, 20))
    svms = train_svms(targets, np.array_split(negatives, min(count, 3)), negatives @ negatives.T)
    expected = [peer(target, negatives).decision_function(tests) for target in targets]
    np.testing.assert_allclose(svms["weight"] @ tests.T + svms["bias"][:, None], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_margins_hold_at_any_scale_and_with_duplicates(rng, scale):
    negatives = np.repeat(vectors(rng, 150, 300) * rng.uniform(0.5, 2, (150, 1)), 2, axis=0).astype(np.float32) * scale
    targets = vectors(rng, 5, 300) * scale
    svms = train_svms(targets, [negatives], negatives @ negatives.T)
    np.testing.assert_allclose((svms["weight"] @ negatives.T).max(1) + svms["bias"], -1, atol=1e-4)
    np.testing.assert_allclose(np.vecdot(svms["weight"], targets) + svms["bias"], 1, atol=1e-5)


def test_retraining_gives_the_svms_of_the_negatives_allowed(rng):
    negatives, targets, allowed = vectors(rng, 90, 200), vectors(rng, 2, 200), rng.random(90) < 0.7
    gram, tests = negatives @ negatives.T, np.vstack([negatives, vectors(rng, 9, 200)])
    svms = retrain_svms(train_svms(targets, [negatives], gram), np.array_split(negatives, 3), gram, allowed)
    expected = [peer(each, negatives[allowed]).decision_function(tests) for each in targets]
    np.testing.assert_allclose(svms["weight"] @ tests.T + svms["bias"][:, None], expected, atol=1e-4)


def test_names_the_targets_that_lie_among_the_negatives(rng):
    negatives, targets = vectors(rng, 50, 100), vectors(rng, 4, 100)
    targets[1], targets[3] = negatives[7], negatives[:3].mean(0)
    with pytest.raises(InseparableError) as error:
        train_svms(targets, [negatives], negatives @ negatives.T)
    assert error.value.targets.tolist() == [1, 3]


@pytest.mark.parametrize("trials", [0, 10, 500])
def test_listed_products_are_cells_of_the_matrix(rng, trials):
    left, right = vectors(rng, 20, 99), vectors(rng, 30, 99)
    rows, columns = rng.integers(20, size=trials), rng.integers(30, size=trials)
    expected = (left.astype(float) @ right.T)[rows, columns]
    np.testing.assert_allclose(products(left, right, (rows, columns)), expected, atol=1e-6)
