"""The mathematical pieces alone, on arrays, in scikit-learn's style. They run the pipeline's own code."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from supervox.arrays import Array
from supervox.models import em, nap
from supervox.models.lasso import Lasso
from supervox.models.sparse import MAX_GRAM_ATOMS, ClassScores, Dictionary
from supervox.models.supervectors import statistics_of, supervectors, unit_length
from supervox.models.svm import InseparableError, train_svms
from supervox.scoring.logistic import fit_log_ratio

__all__ = ["Calibrator", "Nap", "SparseClassifier", "Svm", "Ubm"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def _seen(self, X: Any, dtype: type = np.float32) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=dtype, reset=False))


class Ubm(TransformerMixin, _Estimator):  # type: ignore[misc]
    """A mixture of diagonal Gaussians. `X` is a list of sessions, each of shape (frames, dimensions).

    `transform` gives each session's centred MAP supervector. Fitted: `gmm_` and `log_likelihoods_`.
    """

    def __init__(
        self,
        n_components: int = 512,
        *,
        n_passes: int = 10,
        relevance: float = 16,
        variance_floor: float = 0.01,
        random_state: int = 0,
    ) -> None:
        self.n_components, self.n_passes, self.relevance = n_components, n_passes, relevance
        self.variance_floor, self.random_state = variance_floor, random_state

    def fit(self, X: Sequence[Array] | Array, y: object = None) -> Self:
        frames, rng = np.concatenate(_sessions(X)), np.random.default_rng(self.random_state)
        if not 1 <= self.n_components <= (most := len(frames) // em.MIN_FRAMES_PER_GAUSSIAN):
            raise ValueError(f"n_components is {self.n_components}, and {len(frames)} frames allow 1 to {most}")
        grown, _ = em.grow(frames, self.n_components, self.variance_floor, rng)
        self.gmm_, reports = em.refine(grown, frames, self.n_passes, self.variance_floor, rng)
        self.log_likelihoods_ = [report.log_likelihood for report in reports]
        return self

    def transform(self, X: Sequence[Array] | Array) -> Array:
        check_is_fitted(self)
        return supervectors(self.gmm_, **statistics_of(self.gmm_, _sessions(X)), relevance=self.relevance)

    def score(self, X: Sequence[Array] | Array, y: object = None) -> float:
        """The mean log-likelihood of a frame."""
        check_is_fitted(self)
        return self.gmm_.mean_log_likelihood(np.concatenate(_sessions(X)))


class Nap(TransformerMixin, _Estimator):  # type: ignore[misc]
    """Removes the `rank` directions along which one speaker's vectors differ most. `y` names each row's speaker.

    Fitted: `components_` and `eigenvalues_`.
    """

    def __init__(self, rank: int = 64, *, random_state: int = 0) -> None:
        self.rank, self.random_state = rank, random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32)
        speakers = {"speaker": np.unique(y, return_inverse=True)[1]}
        pairs = nap.PairWeights.of([nap.PairRule(same=("speaker",))], speakers, len(X))
        directions, values = nap.search_whole(X, pairs, self.rank, self.random_state).solution()
        if not 0 < len(values) == self.rank:
            raise ValueError(f"rank is {self.rank}, and the speakers' rows give {len(values)} directions")
        self.components_, self.eigenvalues_ = directions, values
        return self

    def transform(self, X: Any) -> Array:
        return nap.project_out(self._seen(X), self.components_)


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        best = self.decision_function(X).argmax(1)
        return np.asarray(self.classes_[best])

    def _by_class(self, X: Any, y: Any) -> tuple[Array, Array]:
        """The rows class after class, and where each class starts."""
        X, y = validate_data(self, X, y, dtype=np.float32)
        self.classes_, numbers, counts = np.unique(y, return_inverse=True, return_counts=True)
        return X[np.argsort(numbers, kind="stable")], np.cumulative_sum(counts, include_initial=True)


class Svm(_Classifier):
    """One hard-margin SVM for each class of `y`: the mean of its rows against the rows of `background`.

    `decision_function` has a column for each class, however few. Fitted: `coef_` and `intercept_`.
    """

    def __init__(self, background: Any) -> None:
        self.background = background

    def fit(self, X: Any, y: Any) -> Self:
        rows, starts = self._by_class(X, y)
        negatives = validate_data(self, self.background, dtype=np.float32, reset=False)
        try:
            svms = train_svms(
                np.add.reduceat(rows, starts[:-1]) / np.diff(starts)[:, None], [negatives], negatives @ negatives.T
            )
        except InseparableError as error:
            raise ValueError(f"these classes lie among the background: {self.classes_[error.targets]}") from None
        self.coef_, self.intercept_ = svms["weight"], svms["bias"]
        return self

    def decision_function(self, X: Any) -> Array:
        return np.asarray(self._seen(X) @ self.coef_.T + self.intercept_)


class SparseClassifier(_Classifier):
    """Classification by sparse representation. The rows, and those of `background`, become atoms of unit length."""

    def __init__(self, penalty: float = 0.01, *, grouped: bool = False, background: Any = None) -> None:
        self.penalty, self.grouped, self.background = penalty, grouped, background

    def fit(self, X: Any, y: Any) -> Self:
        if not self.penalty > 0:
            raise ValueError("penalty must be positive")
        rows, starts = self._by_class(X, y)
        others = (
            rows[:0] if self.background is None else validate_data(self, self.background, dtype=np.float32, reset=False)
        )
        atoms, starts = unit_length(np.vstack([rows, others])), np.r_[starts, len(rows) + 1 + np.arange(len(others))]
        gram = atoms @ atoms.T if len(atoms) <= MAX_GRAM_ATOMS else None
        self.dictionary_ = Dictionary(atoms, starts, Lasso(self.penalty, self.grouped), gram)
        return self

    def decision_function(self, X: Any) -> Array:
        """A column for each class: higher for a smaller residual."""
        return self._classify(X).evidence

    def concentration(self, X: Any) -> Array:
        """The sparse concentration index: higher where a row is more surely of some class."""
        return self._classify(X).concentration

    def _classify(self, X: Any) -> ClassScores:
        rows = unit_length(self._seen(X))
        batches = (
            self.dictionary_.classify(rows[at : at + 128], len(self.classes_)) for at in range(0, len(rows), 128)
        )
        return ClassScores(*map(np.concatenate, zip(*batches, strict=True)))


class Calibrator(TransformerMixin, _Estimator):  # type: ignore[misc]
    """Scores, or a column of them for each system, to log-likelihood ratios. `y` is true for a target trial.

    Fitted: `coef_` and `intercept_`.
    """

    def __init__(self, prior: float = 0.5) -> None:
        self.prior = prior

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, _columns(X), y, dtype=np.float64)
        if not (np.isin(y, [0, 1]).all() and 0 < self.prior < 1):
            raise ValueError("y must be true or false, and prior between 0 and 1")
        self.coef_, self.intercept_ = fit_log_ratio(X, y.astype(bool), self.prior)
        return self

    def transform(self, X: Any) -> Array:
        return np.asarray(self._seen(_columns(X), np.float64) @ self.coef_ + self.intercept_)


def _sessions(X: Sequence[Array] | Array) -> list[Array]:
    """One array of frames stands for one session."""
    return [check_array(each, dtype=np.float32) for each in ([X] if np.ndim(X[0]) == 1 else X)]


def _columns(X: Any) -> Any:
    return np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X
