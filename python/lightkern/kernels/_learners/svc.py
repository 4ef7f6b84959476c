"""A support vector classifier on Fourier features."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from lightkern._arrays import RandomSeed, class_labels, estimator_input, make_generator, row_weights
from lightkern._checks import check_choice, check_integer, check_number
from lightkern._native import core
from lightkern._pickling import public
from lightkern._resources import require_memory, resolve_threads
from lightkern.kernels._fourier.bandwidth import subsample
from lightkern.kernels._learners.estimator import FourierEstimator, resolve_width

_SHIFT_ROWS = 256
_WORKING_ROWS = 768  # of features: the sample that centres them, and the solver's blocks
_LARGEST_COST = 1e100


@public
class FourierSVC(ClassifierMixin, FourierEstimator):  # type: ignore[misc]
    """A kernel support vector classifier whose time grows in step with the rows.

    It solves `SVC`'s problem, ‖w‖²/2 + C Σ weightᵢ max(0, 1 − yᵢ (w·φ(xᵢ) + b)), φ being
    `RandomFourierFeatures`. So C and gamma mean what they mean there.

    Parameters
    ----------
    n_components : int or "auto"
        The number of features. "auto" is 16 for each input column, from 1,024 to 16,384.
    C : float
        The cost of a margin error.
    loss : {"hinge", "squared_hinge"}
        `SVC`'s loss, or `LinearSVC`'s.
    multi_class : {"ovo", "ovr"}
        One machine for each pair of classes, as in `SVC`, or one for each class.
    class_weight : dict, "balanced" or None
        Multiplies C for each class.
    tol : float
        How far any row's margin may be from optimal.
    max_iter : int
        The limit on work, in passes over the rows. Reaching it gives a `ConvergenceWarning`.
    cache_size : float
        Megabytes for features. Rows that do not fit are recomputed, with the same result.
    kernel, gamma, nu, feature_map, sampling, random_state, n_threads
        As in `RandomFourierFeatures`.

    Attributes
    ----------
    classes_ : ndarray
    coef_, intercept_ : ndarray
        One w and b for each machine. For "ovo" the pairs are (0, 1), (0, 2), …, (1, 2), …,
        and a positive value favours the later class.
    gamma_, n_components_, n_iter_ : number
        The values in use, and the most passes that a machine took.

    Examples
    --------
    >>> import lightkern as lk
    >>> corners, labels = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "differ", "differ"]
    >>> lk.FourierSVC(C=10, random_state=0).fit(corners, labels).predict([[0.9, 0.1]]).tolist()
    ['differ']
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        C: float = 1.0,
        loss: str = "hinge",
        multi_class: str = "ovo",
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-2,
        max_iter: int = 5000,
        cache_size: float = 1024,
        kernel: str = "gaussian",
        gamma: float | str = "median",
        nu: float = 1.5,
        feature_map: str = "cos_sin",
        sampling: str = "auto",
        random_state: RandomSeed = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.C = C
        self.loss = loss
        self.multi_class = multi_class
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.kernel = kernel
        self.gamma = gamma
        self.nu = nu
        self.feature_map = feature_map
        self.sampling = sampling
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> FourierSVC:
        """Fit afresh. Labels may be numbers or text."""
        squared = check_choice("loss", self.loss, ("hinge", "squared_hinge")) == "squared_hinge"
        tolerance, max_passes = (
            check_number("tol", self.tol, above=0),
            check_integer("max_iter", self.max_iter),
        )
        budget = check_number("cache_size", self.cache_size, at_least=0) * 2**20
        n_threads = resolve_threads(self.n_threads)
        self.__dict__.pop("coef_", None)
        x = estimator_input(self, X, reset=True)
        self.classes_, labels = class_labels(y, x.shape[0])
        costs = self._costs(labels, row_weights(sample_weight, len(labels)))
        self.n_components_ = width = resolve_width(self.n_components, x.shape[1], per_column=16, most=16_384)
        self._class_pairs = self._choose_class_pairs(width)
        n_cached = int(min(len(labels), budget / (4 * width)))
        require_memory(
            width * (4 * n_cached + 8 * (len(self._class_pairs) + _WORKING_ROWS)),
            f"n_components={width:,} with cache_size={self.cache_size:g}",
            "lower either",
        )
        self._fit_basis(x, width, costs)
        self._warn_of_a_dominant_column(x)

        # With a free intercept, centring the features changes nothing but the solver's speed.
        rng = make_generator(self.random_state)
        sample = self._basis.transform(subsample(x, rng, _SHIFT_ROWS), n_threads)
        settings = core.learners.SvmSettings(
            squared, tolerance, max_passes, sample.var(axis=0).sum(), int(rng.integers(2**63))
        )
        storage = np.empty((n_cached, width), np.float32)
        coefficients, self.intercept_, n_passes, converged = core.learners.fit_svms(
            self._basis.rows(x),
            sample.mean(axis=0),
            storage,
            labels,
            costs,
            self._class_pairs,
            settings,
            n_threads,
        )
        self.coef_, self.n_iter_ = coefficients, int(n_passes.max())
        if not converged.all():
            warnings.warn(
                f"FourierSVC did not converge in {max_passes} passes; raise max_iter or tol, or lower C",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return a score for each row and class; for two classes, one margin that favours the second.

        With "ovo" a class's score is its votes plus less than a third for its margins, as in `SVC`.
        """
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self._project(X, self.coef_, self.intercept_)[:, 0]
        if self._class_pairs[0, 1] == core.learners.ALL_OTHER_CLASSES:
            return self._project(X, self.coef_, self.intercept_)
        return self._project(X, self.coef_, self.intercept_, self._count_votes)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the highest score for each row."""
        scores = self.decision_function(X)
        winners = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_.take(winners)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @np.errstate(over="ignore", invalid="ignore")
    def _costs(self, labels: NDArray[np.int64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
        totals = np.bincount(labels, weights)
        if isinstance(self.class_weight, str):
            check_choice("class_weight", self.class_weight, ("balanced",))
            factors = totals.sum() / (np.count_nonzero(totals) or 1) / np.where(totals > 0, totals, 1)
        else:
            factors = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
            for factor in factors:
                check_number("each class_weight", float(factor), at_least=0)
        costs: NDArray[np.float64] = check_number("C", self.C, above=0) * weights * factors[labels]
        if not costs.max() <= _LARGEST_COST:
            raise ValueError(f"C times a row's weights must be at most {_LARGEST_COST:g}; lower C")
        n_present = np.count_nonzero(np.bincount(labels, costs))
        if n_present < 2:
            raise ValueError(
                "y needs two or more classes whose weight is not zero, "
                f"but has {'only 1 class' if n_present else 'none'}"
            )
        return costs

    def _choose_class_pairs(self, width: int) -> NDArray[np.int64]:
        """Return the positive and the negative class of each machine."""
        n_classes = len(self.classes_)
        in_pairs = check_choice("multi_class", self.multi_class, ("ovo", "ovr")) == "ovo" or n_classes == 2
        count = n_classes * (n_classes - 1) // 2 if in_pairs else n_classes
        require_memory(
            8 * (count + _WORKING_ROWS) * (width + 4),
            f"fitting {n_classes:,} classes with n_components={width:,}",
            "lower n_components, or for many classes use multi_class='ovr'",
        )
        if in_pairs:
            return np.column_stack(np.triu_indices(n_classes, 1)[::-1])
        return np.column_stack([np.arange(n_classes), np.full(n_classes, core.learners.ALL_OTHER_CLASSES)])

    def _count_votes(self, margins: NDArray[np.float64]) -> NDArray[np.float64]:
        from scipy.sparse import csr_array

        count = len(self._class_pairs)
        sides = csr_array(
            (np.tile([1.0, -1.0], count), self._class_pairs.ravel(), 2 * np.arange(count + 1)),
            shape=(count, len(self.classes_)),
        )
        votes = (np.where(margins > 0, 1.0, -1.0) @ sides + len(self.classes_) - 1) / 2
        confidence = margins @ sides
        return np.ascontiguousarray(votes + confidence / (3 * (np.abs(confidence) + 1)))
