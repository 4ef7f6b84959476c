"""HSIC, MMD, the learners and the language model on Dask collections.

Each partition is reduced to the sums that one machine would compute, and the sums are merged. The work runs
on the current `distributed.Client`, or else on Dask's threads. Training a language model needs a client.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

import lightkern as lk
from lightkern._checks import import_extra
from lightkern._resources import resolve_threads
from lightkern.integrations._partitions import Partitions, locating_errors, merge_all

if TYPE_CHECKING:
    from lightkern import (
        FourierClassifier,
        FourierRegressor,
        FourierRidge,
        HSICAccumulator,
        KernelTestResult,
        LightRNN,
        MMDAccumulator,
    )
    from lightkern._text import FilePath

__all__ = [
    "fit_language_model",
    "fit_learner",
    "fit_ridge",
    "hsic_test",
    "mmd_test",
    "score",
    "score_documents",
]

_Learner = TypeVar("_Learner", "FourierRegressor", "FourierClassifier")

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
        features = _fix_features(lk.HSICAccumulator, [rows], options)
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
        features = _fix_features(lk.MMDAccumulator, sides, options)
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
    # Only this function needs scikit-learn, which is slow to import.
    from lightkern.kernels._learners.ridge import fit_from_sums, start_sums

    if not isinstance(ridge, lk.FourierRidge):
        raise ValueError(
            f"ridge must be a lightkern.FourierRidge, not {type(ridge).__name__}; "
            "fit_learner takes a FourierRegressor or a FourierClassifier"
        )
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    rows = Partitions({"X": X, "y": y, **weights})
    sample = rows.sample(np.random.default_rng(0))
    with locating_errors(_IN_THE_SAMPLE):
        template = start_sums(ridge, sample["X"], sample["y"])
    return fit_from_sums(ridge, merge_all(rows.tasks(template, n_threads=ridge.n_threads or 1)))


def fit_learner(learner: _Learner, X: Any, y: Any, sample_weight: Any = None) -> _Learner:
    """Fit a `FourierRegressor` or a `FourierClassifier` on Dask arrays, DataFrames or Series, and return it.

    The frequencies are sought here, on a random sample. The last fit runs on the workers, over all rows.

    >>> import dask.array as da
    >>> import lightkern as lk
    >>> from lightkern.integrations import dask
    >>> X = da.random.default_rng(0).normal(size=(2000, 1), chunks=500)
    >>> model = dask.fit_learner(lk.FourierRegressor(random_state=0), X, da.sin(X[:, 0]))
    >>> model.predict([[1.0]]).round(1)
    array([0.8])
    """
    from lightkern.kernels._learners.adaptive.estimators import ClassSet, fit_from_sample

    if not isinstance(learner, lk.FourierRegressor | lk.FourierClassifier):
        raise ValueError(
            f"learner must be a lightkern.FourierRegressor or FourierClassifier, not {type(learner).__name__}"
        )
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    rows = Partitions({"X": X, "y": y, **weights})
    # A rare class may be missing from the sample.
    is_classifier = isinstance(learner, lk.FourierClassifier)
    classes = merge_all(Partitions({"y": y}).tasks(ClassSet())).classes if is_classifier else None

    def sum_on_workers(empty: Any) -> Any:
        return merge_all(rows.tasks(empty, n_threads=learner.n_threads or 1))

    fit_from_sample(learner, rows.sample(np.random.default_rng(0)), classes, sum_on_workers)
    return learner


def fit_language_model(
    model: LightRNN,
    train: Any,
    valid: Any = None,
    *,
    vocabulary: FilePath | Iterable[str] | None = None,
    max_steps: int | None = None,
    max_minutes: float | None = None,
    checkpoint: FilePath | None = None,
    resume: bool = False,
    encoding: str | None = None,
    errors: str = "strict",
) -> LightRNN:
    """Train a `LightRNN` from scratch on the workers of the current `distributed.Client`, and return it.

    `train` is a Dask bag of sentences, or a path, a pattern such as "texts/*.txt" or a list of them,
    which every worker must be able to open. It never passes through this process. Each worker trains on a
    share, with `model.n_threads` threads or else all that Dask gave it, and they merge now and then.
    Workers may come and go.

    `valid`, a bag or any corpus, is read here, and `checkpoint` is written here. The other arguments are as
    in `LightRNN.fit`; `max_steps` counts the steps of all workers.

    >>> import dask.bag as db, distributed
    >>> import lightkern as lk
    >>> from lightkern.integrations import dask
    >>> lines = db.from_sequence(["the cat sat on the mat"] * 200, npartitions=4)
    >>> with distributed.Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None):
    ...     model = dask.fit_language_model(lk.LightRNN(16), lines)
    >>> model.predict_next("the cat", k=1)[0][0]
    'sat'
    """
    from lightkern.integrations._cluster.site import Cluster
    from lightkern.integrations._cluster.sources import is_bag
    from lightkern.integrations._cluster.workers import Workers
    from lightkern.lightrnn._model import fit_at

    if not isinstance(model, lk.LightRNN):
        raise ValueError(f"model must be a lightkern.LightRNN, not {type(model).__name__}")
    workers = Workers(None if model.n_threads is None else resolve_threads(model.n_threads))
    fit_at(
        functools.partial(Cluster.open, workers),
        model,
        train,
        workers.client.compute(valid).result() if is_bag(valid) else valid,
        vocabulary=vocabulary,
        max_steps=max_steps,
        max_minutes=max_minutes,
        checkpoint=checkpoint,
        resume=resume,
        encoding=encoding,
        errors=errors,
    )
    return model


def score(model: Any, bag: Any, *, n_threads: int | None = None, **options: Any) -> Any:
    """Return a lazy Dask bag that holds `model.score(sentence, **options)` for each sentence, in order.

    Each task uses `n_threads` threads: by default the model's own number, or else one.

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
    return bag.map_partitions(_score_partition, _shared(model, n_threads), **options)


def score_documents(model: Any, documents: Any, *, n_threads: int | None = None, **options: Any) -> Any:
    """Return `model.score_documents(documents, **options)`, lazily and in order.

    A Dask Series of strings gives a DataFrame with the same index, and the columns `score`, `perplexity`,
    `n_tokens` and `n_unknown`. A bag of strings gives a bag of dicts with those keys.
    `n_threads` is as in `score`.

    >>> import dask.bag as db
    >>> import lightkern as lk
    >>> from lightkern.integrations import dask
    >>> model = lk.LightRNN(8, epochs=1, progress=False).fit(["a b", "b a"])
    >>> scores = dask.score_documents(model, db.from_sequence(["a b\\nb", "c"], npartitions=2))
    >>> scores.pluck("n_tokens").compute(scheduler="threads")
    [5, 2]
    """
    is_bag = isinstance(documents, import_extra("dask.bag", "dask").Bag)
    if not is_bag and not isinstance(documents, import_extra("dask.dataframe", "dask").Series):
        raise ValueError(
            f"documents must be a Dask bag or Series of strings, not {type(documents).__name__}; "
            'pick a column with frame["text"], or a field with bag.pluck("text")'
        )
    shared = _shared(model, n_threads)
    if is_bag:
        model.score_documents([], **options)  # checks the options now, as a Series's meta does below
        return documents.map_partitions(_document_records, shared, **options)
    # Series.map_partitions in Dask 2025.1 would hand over the model's task, and not the model.
    frames = import_extra("dask.dataframe", "dask")
    score_partition = import_extra("dask", "dask").delayed(_document_frame)
    return frames.from_delayed(
        [score_partition(partition, shared, **options) for partition in documents.to_delayed()],
        meta=_document_frame(frames.utils.make_meta(documents), model, **options),
        divisions=documents.divisions if documents.known_divisions else None,
    )


def _shared(model: Any, n_threads: int | None) -> Any:
    model = copy.copy(model)
    model.n_threads = resolve_threads(
        (getattr(model, "n_threads", None) or 1) if n_threads is None else n_threads
    )
    # As a task of its own, the model travels once to each worker, and not with every partition.
    return import_extra("dask", "dask").delayed(model, traverse=False)


def _document_frame(documents: Any, model: Any, **options: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(vars(model.score_documents(documents, **options)), index=documents.index)


def _document_records(documents: Iterable[str], model: Any, **options: Any) -> list[dict[str, float]]:
    columns = {
        name: figures.tolist() for name, figures in vars(model.score_documents(documents, **options)).items()
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _score_partition(sentences: Iterable[Any], model: Any, **options: Any) -> list[float]:
    return [float(value) for value in model.score_batch(list(sentences), **options)]


def _check_features(features: object, kind: type, options: dict[str, Any]) -> None:
    if features is not None and not isinstance(features, kind):
        raise ValueError(f"features must be a lightkern.{kind.__name__}, not {type(features).__name__}")
    if features is not None and options:
        raise ValueError(f"features already fixes {', '.join(options)}; pass one or the other")


def _fix_features(kind: Any, sides: list[Partitions], options: dict[str, Any]) -> Any:
    rng = np.random.default_rng(0)
    samples = {name: rows for side in sides for name, rows in side.sample(rng).items()}
    # Dask already runs one task a core.
    with locating_errors(_IN_THE_SAMPLE):
        return kind.from_sample(**samples, **{"n_threads": 1, **options})
