"""What the transformer and the learners share: from arguments and data to a basis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lightkern._arrays import RandomSeed, estimator_input, make_generator, naming_non_finite
from lightkern._checks import check_count_or_auto, check_integer, resolve_threads
from lightkern.kernels._bandwidth import resolve_gamma, subsample
from lightkern.kernels._frequencies import FourierBasis, check_kernel, draw_basis

_CENTRE_ROWS = 101
_WEIGHTED_ROWS = 4096
_CHUNK_OUTPUTS = 1 << 22
_FEWEST_COMPONENTS = 1024


def resolve_width(n_components: object, n_columns: int, *, per_column: int, most: int) -> int:
    """Return a learner's number of features. Wide input needs more of them."""
    automatic = min(max(per_column * n_columns, _FEWEST_COMPONENTS), most)
    return check_count_or_auto("n_components", n_components) or automatic


class FourierEstimator(BaseEstimator):  # type: ignore[misc]
    kernel: str
    gamma: float | str
    nu: float
    feature_map: str
    sampling: str
    random_state: RandomSeed
    n_threads: int | None
    _basis: FourierBasis

    def _fit_basis(self, x: Any, n_components: object, weights: NDArray[np.float64] | None = None) -> None:
        """Fix `gamma_` and the features from checked rows. Those of weight zero take no part."""
        # Two streams, so that the frequencies do not depend on how many rows there are.
        seeds = make_generator(self.random_state).integers(2**63, size=2)
        for_rows, for_frequencies = map(np.random.default_rng, seeds)
        if weights is not None and weights.any() and not weights.all():
            x = x[subsample(np.flatnonzero(weights), for_rows, _WEIGHTED_ROWS).astype(np.intp)]
        gamma = resolve_gamma(self.gamma, x, check_kernel(self.kernel), for_rows)
        basis = draw_basis(
            x.shape[1],
            check_integer("n_components", n_components),
            gamma=gamma,
            rng=for_frequencies,
            kernel=self.kernel,
            nu=self.nu,
            feature_map=self.feature_map,
            sampling=self.sampling,
        )
        if isinstance(x, np.ndarray):
            # Angles stay small, and so keep their digits, when they are measured from the data's middle.
            sample = np.sort(subsample(x, for_rows, _CENTRE_ROWS), axis=0)
            basis = basis.centred_on(sample[len(sample) // 2].copy())
        self._basis, self.gamma_ = basis, gamma

    def _checked_rows(self, X: Any) -> Any:
        """Check new rows against those of `fit`. The feature map itself finds NaN and infinity."""
        check_is_fitted(self)
        return estimator_input(self, X, reset=False, check_finite=False)

    def _project(
        self,
        X: Any,
        weights: NDArray[np.float64],
        intercepts: NDArray[np.float64],
        reduce: Callable[[NDArray[np.float64]], NDArray[np.float64]] = np.asarray,
    ) -> NDArray[np.float64]:
        """Return reduce(φ(X) @ weights.T + intercepts), holding the argument for few rows at a time."""
        x, n_threads = self._checked_rows(X), resolve_threads(self.n_threads)
        step = max(1, _CHUNK_OUTPUTS // len(weights))
        chunks = [x] if x.shape[0] <= step else (x[at : at + step] for at in range(0, x.shape[0], step))
        with naming_non_finite("X", x):
            return np.concatenate(
                [reduce(self._basis.rows(chunk).project(weights, n_threads) + intercepts) for chunk in chunks]
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_basis")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
