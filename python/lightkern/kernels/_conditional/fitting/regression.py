"""One block's regression on z, for rows that may be pooled from small strata, serial or clustered."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._conditional.least_squares import LeastSquares, stored_if_small
from lightkern.kernels._conditional.options import ConditionalOptions
from lightkern.kernels._conditional.rows.row_maps import RowMap, WithinGroups
from lightkern.kernels._samples.strata import Strata

_SMALLEST_SHARE_LEFT = 1e-4


class Regression:
    """Projects out each stratum's `own_terms`, and fits the rest by least squares on whitened rows.

    A test holds the regressions of all its blocks at once; `n_held_rows` counts the rows of them all.
    """

    def __init__(
        self,
        n_rows: int,
        n_held_rows: int,
        options: ConditionalOptions,
        own_terms: WithinGroups | None = None,
        whitening: RowMap | None = None,
    ) -> None:
        self.own_terms, self.whitening = own_terms, whitening
        self._n_rows, self._n_held_rows, self._options = n_rows, n_held_rows, options
        self._design: list[core.conditional.Regressors] = []
        self._solver = LeastSquares(n_rows, options.ridge, options.n_threads)

    def add(self, regressors: Sequence[core.conditional.Regressors]) -> None:
        """Widen the design for the fits that follow."""
        n_threads = self._options.n_threads
        n_values = self._n_held_rows * sum(part.width for part in (*self._design, *regressors))
        if self.own_terms is not None:
            regressors = [self.own_terms.of_design(regressors, n_threads)]
        regressors = stored_if_small(regressors, n_values, n_threads)
        self._design += regressors
        self._solver.add(regressors if self.whitening is None else self._whitened(regressors, n_values))

    def with_whitening(self, whitening: RowMap) -> Regression:
        """Return the regression on the same design, with its rows whitened in another way."""
        other = Regression(self._n_rows, self._n_held_rows, self._options, self.own_terms, whitening)
        other._design = list(self._design)
        other._solver.add(other._whitened(self._design, self._n_held_rows * self._solver.width))
        return other

    def _whitened(
        self, regressors: Sequence[core.conditional.Regressors], n_values: int
    ) -> list[core.conditional.Regressors]:
        assert self.whitening is not None
        n_threads = self._options.n_threads
        return stored_if_small([self.whitening.of_design(regressors, n_threads)], n_values, n_threads)

    def within_strata(self, values: Doubles) -> Doubles:
        """Return what the strata's own terms leave of the values."""
        return values if self.own_terms is None else self.own_terms.of_values(values, self._options.n_threads)

    def fit(self, targets: Doubles) -> Doubles:
        """Return the fitted values, in the rows as they are and not whitened."""
        if self.own_terms is None and self.whitening is None:
            return self._solver.fit(targets)
        n_threads = self._options.n_threads
        within = self.within_strata(targets)
        if self.whitening is None:
            return targets - within + self._solver.fit(within)
        coefficients = self._solver.fit_coefficients(self.whitening.of_values(within, n_threads))
        no_leverages = np.empty((len(coefficients), 0))
        fitted = core.conditional.fitted_values(self._design, coefficients, no_leverages, n_threads)
        return targets - within + fitted[:, :-1]

    def residual_scale(self) -> Doubles:
        """√(1 − leverage), the factor by which each row's noise shrinks in its residual."""
        own = 0.0 if self.own_terms is None else self.own_terms.leverage
        return _root_of_share(1 - own - self._solver.leverage)

    def shared_scale(self) -> Doubles:
        """The part of `residual_scale` that is not from a stratum's own terms, which its sum allows for."""
        if self.own_terms is None:
            return self.residual_scale()
        return _root_of_share(1 - self._solver.leverage / _root_of_share(1 - self.own_terms.leverage) ** 2)

    def mean_scale(self, groups: Strata) -> Doubles:
        """The factor by which the noise in each group's mean shrinks."""
        sums = core.conditional.group_sums(self._solver.design, groups.starts, self._options.n_threads)
        return _root_of_share(1 - np.square(sums @ self._solver.whitener).sum(axis=1) / groups.sizes)


def _root_of_share(share: Doubles) -> Doubles:
    return np.asarray(np.sqrt(np.maximum(share, _SMALLEST_SHARE_LEFT)))
