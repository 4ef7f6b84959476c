"""HSIC, MMD, ridge regression and sentence scoring on Dask collections.

Each partition is reduced to the sums that one machine would compute, and the sums are merged. The work runs
on the current `distributed.Client`, or else on Dask's threads.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

import lightkern as lk
from lightkern._checks import import_extra
from lightkern.integrations._partitions import Partitions, locating_errors, merge_all

if TYPE_CHECKING:
    from lightkern import FourierRidge, HSICAccumulator, KernelTestResult, MMDAccumulator

__all__ = ["fit_ridge", "hsic_test", "mmd_test", "score"]

_IN_THE_SAMPLE = "while fixing the features from a random sample of the rows"


def hsic_test(x: Any, y: Any, *, features: HSICAccumulator | None = None, **options: Any) -> KernelTestResult:
    """Test whether the paired rows of two Dask arrays, DataFrames or Series are independent.

    `options` are those of `HSICAccumulator.from_sample`, which is given random rows from all
    partitions. Or pass an accumulator as `features`, to use its scales and features, and save
    that pass over the data; the rows that it has counted are ignored.

    >>> import dask.array as da
    >>> from lightkern.integrations import dask
    >>> x = da.random.default_rng(0).normal(size=2000, chunks=500)
    >>> dask.hsic_test(x, x**2).pvalue < 1e-6
    True
    """
    _check_features(features, lk.HSICAccumulator, options)
    rows = Partitions({"x": x, "y": y})
    if features is None:
        features = _start(lk.HSICAccumulator, [rows], options)
    result: KernelTestResult = merge_all(rows.tasks(features)).test()
    return result


def mmd_test(x: Any, y: Any, *, features: MMDAccumulator | None = None, **options: Any) -> KernelTestResult:
    """Test whether the rows of two Dask arrays, DataFrames or Series come from one distribution.

    `options` and `features` are as in `hsic_test`, with `MMDAccumulator`.

    >>> import dask.array as da
    >>> from lightkern.integrations import dask
    >>> x = da.random.default_rng(0).normal(size=2000, chunks=500)
    >>> dask.mmd_test(x[:800], 2 * x[800:]).pvalue < 1e-6
    True
    """
    _check_features(features, lk.MMDAccumulator, options)
    sides = [Partitions({"x": x}), Partitions({"y": y})]
    if features is None:
        features = _start(lk.MMDAccumulator, sides, options)
    result: KernelTestResult = merge_all([task for side in sides for task in side.tasks(features)]).test()
    return result


def fit_ridge(ridge: FourierRidge, X: Any, y: Any, sample_weight: Any = None) -> FourierRidge:
    """Fit a `FourierRidge` on Dask arrays, DataFrames or Series, and return it.

    >>> import dask.array as da
    >>> import lightkern as lk
    >>> from lightkern.integrations import dask
    >>> X = da.random.default_rng(0).normal(size=(2000, 1), chunks=500)
    >>> ridge = dask.fit_ridge(lk.FourierRidge(64, random_state=0), X, da.sin(X[:, 0]))
    >>> ridge.predict([[1.0]]).round(1)
    array([0.8])
    """
    if not isinstance(ridge, lk.FourierRidge):
        raise ValueError(f"ridge must be a lightkern.FourierRidge, not {type(ridge).__name__}")
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    rows = Partitions({"X": X, "y": y, **weights})
    sample = rows.sample(np.random.default_rng(0))
    with locating_errors(_IN_THE_SAMPLE):
        template = ridge._start(sample["X"], sample["y"])
    return ridge._finish(merge_all(rows.tasks(template, n_threads=ridge.n_threads or 1)))


def score(model: Any, bag: Any, **options: Any) -> Any:
    """Return a lazy Dask bag that holds `model.score(sentence, **options)` for each sentence, in order.

    >>> import dask.bag as db
    >>> import lightkern as lk
    >>> from lightkern.integrations import dask
    >>> model = lk.LightRNN(8, epochs=1, progress=False).fit(["a b", "b a"])
    >>> scores = dask.score(model, db.from_sequence(["a b", "b b b"], npartitions=2))
    >>> len(scores.compute(scheduler="threads"))
    2
    """
    if not isinstance(bag, import_extra("dask.bag", "dask").Bag):
        raise ValueError(
            f"bag must be a Dask bag, not {type(bag).__name__}; make one with dask.bag.read_text, "
            "dask.bag.from_sequence or Series.to_bag"
        )
    # As a task of its own, the model travels once to each worker, and not with every partition.
    shared = import_extra("dask", "dask").delayed(model, traverse=False)
    return bag.map_partitions(_score_partition, shared, **options)


def _score_partition(sentences: Iterable[Any], model: Any, **options: Any) -> list[float]:
    return [float(value) for value in model.score_batch(list(sentences), **options)]


def _check_features(features: object, kind: type, options: dict[str, Any]) -> None:
    if features is not None and not isinstance(features, kind):
        raise ValueError(f"features must be a lightkern.{kind.__name__}, not {type(features).__name__}")
    if features is not None and options:
        raise ValueError(f"features already fixes {', '.join(options)}; pass one or the other")


def _start(kind: Any, sides: list[Partitions], options: dict[str, Any]) -> Any:
    rng = np.random.default_rng(0)
    samples = {name: rows for side in sides for name, rows in side.sample(rng).items()}
    # Dask already runs one task a core.
    with locating_errors(_IN_THE_SAMPLE):
        return kind.from_sample(**samples, **{"n_threads": 1, **options})
