"""The checked options of the conditional test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lightkern._arrays import make_generator
from lightkern._checks import check_choice, check_count_or_auto, check_number, is_word
from lightkern._pickling import part
from lightkern._resources import resolve_threads
from lightkern.kernels._conditional.least_squares import require_width
from lightkern.kernels._fourier.bandwidth import check_gamma
from lightkern.kernels._nulls.dependent.design import check_design

_PUBLISHED_FEATURES = 5
# The null decomposes a matrix with a row for each pair of features, so their number must stay small.
_FEATURES_PER_COLUMN, _MOST_FEATURES = 8, 24


@part("conditional options")
@dataclass(frozen=True)
class ConditionalOptions:
    """None stands for "auto" in the counts. `gamma` is a number, "median" or "auto"."""

    method: str
    published: bool
    n_components: int | None
    z_components: int | None
    gamma: float | str
    ridge: float
    seed: int
    n_threads: int
    second_look: bool = False
    serial: bool | None = None

    def n_features(self, n_columns: int) -> int:
        """Return how many features x or y gets."""
        if self.n_components:
            return self.n_components
        if self.published:
            return _PUBLISHED_FEATURES
        return min(_FEATURES_PER_COLUMN * n_columns, _MOST_FEATURES)


def check_options(
    *,
    method: str = "rcot",
    regression: str = "adaptive",
    n_components: int | str = "auto",
    z_components: int | str = "auto",
    gamma: float | str = "median",
    ridge: float = 1e-10,
    serial: object = None,
    clusters: object = None,
    random_state: object = 0,
    n_threads: int | None = None,
) -> ConditionalOptions:
    """Check the options of `conditional_independence_test`, and fix the seed."""
    features = check_count_or_auto("n_components", n_components)
    z_features = check_count_or_auto("z_components", z_components)
    if features:
        require_width(features**2, f"n_components={features:,}", "a few dozen are enough")
    if z_features:
        require_width(z_features, f"z_components={z_features:,}", "a few hundred are enough")
    rng = make_generator(random_state)
    seed = int(random_state if isinstance(random_state, int | np.integer) else rng.integers(2**31))
    return ConditionalOptions(
        method=check_choice("method", method, ("rcot", "rcit")),
        published=check_choice("regression", regression, ("adaptive", "published")) == "published",
        n_components=features,
        z_components=z_features,
        gamma=gamma
        if is_word(gamma, "median") or is_word(gamma, "auto")
        else check_gamma(gamma, "'median' or 'auto'"),
        ridge=check_number("ridge", ridge, above=0, at_most=1e12),
        seed=seed,
        n_threads=resolve_threads(n_threads),
        serial=check_design(serial, None, clusters).serial,
    )
