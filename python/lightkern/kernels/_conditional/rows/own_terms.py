"""What each small stratum keeps to itself in a pooled fit: its level and, where needed, its own curve."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from lightkern._arrays import Doubles
from lightkern.kernels._conditional.columns import Column
from lightkern.kernels._conditional.least_squares import side_by_side
from lightkern.kernels._conditional.rows.row_maps import WithinGroups, group_sums
from lightkern.kernels._samples.strata import Strata

_HIGHEST_DEGREE = 7
# A needless term costs a row in every stratum, so it takes clear evidence.
_LEVEL = 1e-3
_ROUNDING_SHARE = 1e-12


def add_own_curves(
    terms: WithinGroups, z: Sequence[Column], residuals: Doubles, *, serial: bool
) -> WithinGroups:
    """Add the powers of z's columns whose coefficients differ between strata, by an F test.

    If x and y both rise faster in some strata than in others, one shared slope leaves them dependent.
    """
    groups, last_useful_degree = terms.groups, 0
    for degree in range(1, _HIGHEST_DEGREE + 1):
        # A curve that is even, or odd, shows only at every second degree.
        if degree > last_useful_degree + 2:
            break
        for column in z:
            if degree >= column.n_levels:
                continue
            direction = _new_direction(terms, column.coordinate**degree)
            is_useful = _explains_more_than_noise(direction, terms, residuals)
            if is_useful and serial:
                # Any smooth curve explains much of a smooth noise, so it must explain the steps too.
                steps = _steps(direction, groups)
                unit_steps = _of_unit_length(steps, groups, steps)
                is_useful = _explains_more_than_noise(unit_steps, terms, _steps(residuals, groups))
            if is_useful:
                terms = WithinGroups(groups, side_by_side(terms.directions, direction))
                residuals = terms.of_values(residuals)
                last_useful_degree = degree
    return terms


def _new_direction(terms: WithinGroups, values: Doubles) -> Doubles:
    """One step of Gram and Schmidt in each stratum."""
    rest = terms.of_values(terms.of_values(values))  # twice, as once leaves rounding errors in
    return _of_unit_length(rest, terms.groups, values)


def _of_unit_length(values: Doubles, groups: Strata, source: Doubles) -> Doubles:
    """Scale each stratum's values. They become zeros where they are only the rounding errors of `source`."""
    squares = group_sums(np.square(values), groups)
    is_real = squares > _ROUNDING_SHARE * group_sums(np.square(source), groups)
    lengths = np.sqrt(np.where(is_real, squares, np.inf))
    return np.asarray(values / np.repeat(lengths, groups.sizes, axis=0))


def _steps(values: Doubles, groups: Strata) -> Doubles:
    """Each row less the one before it, and zero in a stratum's first row."""
    steps = np.diff(values, axis=0, prepend=0.0)
    steps[groups.starts[:-1]] = 0
    return steps


def _explains_more_than_noise(direction: Doubles, terms: WithinGroups, residuals: Doubles) -> bool:
    n_added = round(float(np.square(direction).sum()))
    n_left = round(len(residuals) - float(terms.leverage.sum())) - n_added
    if n_added == 0 or n_left < n_added // 2 + 1:
        return False
    explained = np.square(group_sums(direction * residuals, terms.groups)).sum(axis=0)
    left = np.maximum(np.square(residuals).sum(axis=0) - explained, 1e-300)
    pvalues = fdtrc(n_added, n_left, (explained / n_added) / (left / n_left))
    return bool(pvalues.min() * len(pvalues) < _LEVEL)
