"""The conditional independence test, for tigramite's searches in time series."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from lightkern._arrays import Doubles
from lightkern._checks import check_choice
from lightkern._pickling import plain_state
from lightkern.kernels._conditional.fitting.prediction import prediction_score
from lightkern.kernels._conditional.table_tests import TableTests, effect_size

__all__ = ["ConditionalIndependence"]

_Nodes = Sequence[tuple[int, int]]  # each a variable and a lag, which is 0 or negative
_Answer = tuple[float, float] | tuple[float, float, bool]
_MASK_TYPES = ("x", "y", "z", "xy", "xz", "yz", "xyz")


@plain_state
class ConditionalIndependence:
    """A `cond_ind_test` for tigramite's PCMCI, PCMCI+ and LPCMCI, which sees non-linear links.

    A link's value is its effect size: from 0 to 1, somewhat under the absolute partial correlation
    where the link is linear. PCMCI allows for autocorrelation by conditioning on the past, so the test
    takes the rows that it is given as independent.

    Parameters
    ----------
    mask_type : str, optional
        As in tigramite's own tests: which of "x", "y" and "z" the data's mask applies to, such as "y".
    **options
        Those of `lightkern.conditional_independence_test` that do not describe the rows. Its `method`
        is "auto" here: RCoT, with a second look for links that cancel.

    Examples
    --------
    >>> import numpy as np
    >>> from tigramite.data_processing import DataFrame
    >>> from tigramite.pcmci import PCMCI
    >>> from lightkern.integrations.tigramite import ConditionalIndependence
    >>> data = np.random.default_rng(0).normal(size=(500, 2))
    >>> data[1:, 1] += data[:-1, 0] ** 2
    >>> found = PCMCI(DataFrame(data), ConditionalIndependence()).run_pcmci(tau_min=1, tau_max=2)
    >>> np.argwhere(found["p_matrix"] < 0.001).tolist()  # cause, effect and lag
    [[0, 1, 1]]
    """

    # What tigramite's searches ask of any test.
    measure = "lightkern"
    significance = "analytic"
    two_sided = False
    confidence = None
    recycle_residuals = False
    verbosity = 0

    def __init__(self, *, mask_type: str | None = None, **options: Any) -> None:
        for name in ("strata", "clusters", "serial", "nan_policy"):
            if name in options:
                raise ValueError(
                    f"{name}= does not apply here: tigramite chooses each test's rows, and conditions on "
                    "their past; describe gaps and separate series in its DataFrame"
                )
        TableTests.check_options(**options)
        self.set_mask_type(mask_type)
        self.dataframe: Any = None
        self._options = options
        self._answers: dict[bytes, tuple[float, float]] = {}

    def set_dataframe(self, dataframe: Any) -> None:
        """Take the tigramite `DataFrame` that later tests read. A search calls this itself."""
        if self.mask_type is not None and dataframe.mask is None:
            raise ValueError(f"mask_type is {self.mask_type!r}, but the DataFrame has no mask; give it one")
        self.dataframe = dataframe

    def set_mask_type(self, mask_type: str | None) -> None:
        """Say which of a test's variables the data's mask applies to."""
        letters = "".join(sorted(mask_type)) if isinstance(mask_type, str) else mask_type
        self.mask_type = None if letters is None else check_choice("mask_type", letters, _MASK_TYPES)

    def run_test(
        self,
        X: _Nodes,
        Y: _Nodes,
        Z: _Nodes | None = None,
        tau_max: int = 0,
        cut_off: str = "2xtau_max",
        alpha_or_thres: float | None = None,
    ) -> _Answer:
        """Return the effect size and the p-value and, if a level is given, whether X and Y are dependent."""
        return self.run_test_raw(*self._lagged(X, Y, Z, tau_max, cut_off), alpha_or_thres=alpha_or_thres)

    def run_test_raw(
        self, x: Any, y: Any, z: Any = None, alpha_or_thres: float | None = None, **_types: object
    ) -> _Answer:
        """Test arrays with a row for each observation, and answer as `run_test` does."""
        groups = [np.column_stack([each]) for each in (x, y, np.empty((len(x), 0)) if z is None else z)]
        # Sliding windows and bootstraps change the rows under one DataFrame, so the contents are the key.
        key = _digest(groups)
        if key not in self._answers:
            tests = TableTests(np.column_stack(groups), serial=False, **self._options)
            ends = np.cumsum([group.shape[1] for group in groups])
            result = tests.run_on_groups(*(part.tolist() for part in np.split(np.arange(ends[-1]), ends[:2])))
            self._answers[key] = effect_size(result), result.pvalue
        size, pvalue = self._answers[key]
        return (size, pvalue) if alpha_or_thres is None else (size, pvalue, pvalue <= alpha_or_thres)

    def get_measure(self, X: _Nodes, Y: _Nodes, Z: _Nodes | None = None, tau_max: int = 0) -> float:
        """Return the effect size alone."""
        return self.run_test(X, Y, Z, tau_max)[0]

    def get_confidence(self, X: _Nodes, Y: _Nodes, Z: _Nodes | None = None, tau_max: int = 0) -> None:
        """There is no interval for the effect size."""

    def get_model_selection_criterion(self, j: int, parents: _Nodes, tau_max: int = 0) -> float:
        """Score how well `parents` predict variable j, for `pc_alpha=None`. Lower is better."""
        _, target, given = self._lagged([(j, 0)], [(j, 0)], parents, tau_max, "2xtau_max")
        return prediction_score(target, given, TableTests.check_options(**self._options))

    def _lagged(
        self, X: _Nodes, Y: _Nodes, Z: _Nodes | None, tau_max: int, cut_off: str
    ) -> tuple[Doubles, Doubles, Doubles]:
        """The rows that the DataFrame's mask, gaps and time range leave, as x, y and z."""
        if self.dataframe is None:
            raise ValueError("the test has no data; give it to PCMCI, or call set_dataframe first")
        series, roles, *_ = self.dataframe.construct_array(
            X=X, Y=Y, Z=Z, tau_max=tau_max, mask_type=self.mask_type, cut_off=cut_off
        )
        if not np.isfinite(series).all():
            raise ValueError(
                "the series hold a NaN or an infinity; write gaps as a number, and give that to tigramite's "
                "DataFrame as missing_flag"
            )
        return series[roles == 0].T, series[roles == 1].T, series[roles == 2].T


def _digest(groups: Sequence[Doubles]) -> bytes:
    """It depends on neither the order of x and y nor that of their columns, and no more does the answer."""
    x, y, z = (
        b"".join(sorted(hashlib.sha256(np.asarray(column, float).tobytes()).digest() for column in group.T))
        for group in groups
    )
    return b"|".join([*sorted([x, y]), z])
