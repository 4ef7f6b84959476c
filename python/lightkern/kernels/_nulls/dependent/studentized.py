"""The null of ‖d‖², where d is normal and its covariance is estimated from few independent terms."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

import numpy as np

from lightkern._arrays import Doubles
from lightkern._pickling import part
from lightkern.kernels._nulls.chi_square import ChiSquareNull
from lightkern.kernels._nulls.spectrum import shape_of, smaller_scatter

_MOST_DIMENSIONS = 1e4


@part("studentized null")
@dataclass(frozen=True, eq=False)
class StudentizedNull:
    """A weighted sum of chi-squares over an independent χ²(degrees) / degrees, as in Welch's test."""

    numerator: ChiSquareNull
    degrees: float

    @classmethod
    def of_terms(cls, terms: Doubles, mean: float, degrees: float) -> StudentizedNull:
        """Take the shape from terms whose scatter is in proportion to the covariance, and the given scale."""
        scatter = smaller_scatter(terms, 1)
        shape = shape_of(scatter)
        # The eigenvalues of a few terms' scatter are too unequal. Splitting each one undoes that.
        apparent = np.trace(scatter) ** 2 / np.vdot(scatter, scatter)
        split = max(effective_dimension(terms, scatter) / apparent, 1.0)
        assert shape.degrees is not None
        weights = shape.weights * mean / (split * shape.degrees @ shape.weights)
        return cls(ChiSquareNull(weights, split * shape.degrees), degrees)

    @property
    def mean(self) -> float:
        """The estimate of E‖d‖²."""
        assert self.numerator.degrees is not None
        return float(self.numerator.degrees @ self.numerator.weights)

    def tail(self, value: float) -> float:
        """Move the value from an F distribution to the same quantile of χ², and take the numerator's tail."""
        from scipy.special import chdtri, fdtrc

        assert self.numerator.degrees is not None
        dimension = self.mean**2 / float(self.numerator.degrees @ self.numerator.weights**2)
        f_tail = max(fdtrc(dimension, self.degrees, value / self.mean), sys.float_info.min)
        return self.numerator.tail(self.mean * chdtri(dimension, f_tail) / dimension)

    def scaled(self, factor: float) -> StudentizedNull:
        return replace(self, numerator=self.numerator.scaled(factor))

    def sample(self, size: int, rng: np.random.Generator) -> Doubles:
        return self.numerator.sample(size, rng) * self.degrees / rng.chisquare(self.degrees, size)


def effective_dimension(terms: Doubles, scatter: Doubles | None = None) -> float:
    """Estimate (tr V)² / tr V² for the covariance V of independent terms, from distinct pairs of them."""
    scatter = smaller_scatter(terms, 1) if scatter is None else scatter
    squares = np.einsum("gk,gk->g", terms, terms)
    own = float(squares @ squares)
    products_of_squares, squared_products = squares.sum() ** 2 - own, np.vdot(scatter, scatter) - own
    if products_of_squares <= 1e-9 * own:
        return 1.0
    return max(
        float(products_of_squares / max(squared_products, products_of_squares / _MOST_DIMENSIONS)), 1.0
    )
