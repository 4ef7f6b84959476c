"""The regressor and the classifier for raw tables."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lightkern._arrays import RandomSeed, class_labels, make_generator, row_weights
from lightkern._checks import check_count_or_auto, check_flag
from lightkern._pickling import public
from lightkern._progress import DelayedProgress
from lightkern._resources import resolve_threads
from lightkern.kernels._learners.adaptive.fitting import LastFitSums, Model, finish_model
from lightkern.kernels._learners.adaptive.inputs import read_table, read_targets
from lightkern.kernels._learners.adaptive.losses import LogLoss, SquaredLoss
from lightkern.kernels._learners.adaptive.sample import draw_sample
from lightkern.kernels._learners.adaptive.search import choose_effort, search

# Fills an empty LastFitSums from rows that are elsewhere, and returns the total.
Summation = Callable[[LastFitSums], LastFitSums]


class AdaptiveLearner(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_steps: int | str = "auto",
        progress: bool = True,
        random_state: RandomSeed = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.max_steps = max_steps
        self.progress = progress
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit afresh, on a frame or an array of numbers, labels, dates and gaps."""
        return self._fit(X, y, sample_weight, None, None)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, classes: NDArray[Any] | None, summation: Summation | None
    ) -> Self:
        n_cosines = check_count_or_auto("n_components", self.n_components)
        n_steps = check_count_or_auto("max_steps", self.max_steps)
        rng, n_threads = make_generator(self.random_state), resolve_threads(self.n_threads)
        self.__dict__.pop("_model", None)
        table = read_table(self, X, reset=True)
        targets, classes = self._first_targets(y, table.n_rows, classes)
        weights = row_weights(sample_weight, table.n_rows)
        if not weights.any():
            raise ValueError("there is nothing to fit: every row has a sample_weight of zero")

        with DelayedProgress(check_flag("progress", self.progress)) as progress:
            sample = draw_sample(table, targets, weights, None if classes is None else len(classes), rng)
            effort = choose_effort(sample, n_cosines, n_steps)
            folds = search(sample, effort, rng, n_threads, partial(progress.show, "seeking frequencies"))
            totals = LastFitSums(sample, folds, classes)
            if summation is not None:
                totals = summation(totals)
            elif sample.is_whole:
                totals.add_positions(sample.positions, sample.targets, sample.own_weights, n_threads)
            else:
                totals.add_table(
                    table, targets, weights, n_threads, partial(progress.show, "fitting all rows")
                )
            model, variances = finish_model(sample, folds, totals, rng, n_threads)

        sources = np.array([reading.source for reading in model.encoding.readings], np.intp)
        self.feature_importances_ = np.bincount(sources, variances, len(table.columns)) / (
            variances.sum() or 1.0
        )
        self._model: Model = model
        return self

    def _first_targets(
        self, y: Any, n_rows: int, classes: NDArray[Any] | None
    ) -> tuple[NDArray[np.float64], NDArray[Any] | None]:
        return read_targets(y, n_rows, None), None

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@public
class FourierRegressor(RegressorMixin, AdaptiveLearner):  # type: ignore[misc]
    """Regression on a raw table, by Fourier features whose frequencies are learned, with error bars.

    Columns may hold numbers in any unit, labels, dates and gaps. Nothing needs scaling or tuning: held-out
    rows decide how far each step goes. Memory does not grow with the rows.

    Parameters
    ----------
    n_components : int or "auto"
        Cosines in each of the 4 to 16 networks that are averaged. "auto" is 192, or fewer for a tiny table.
    max_steps : int or "auto"
        The most gradient steps, of 128 rows each, in the search for frequencies. "auto" grows with the rows.
        More steps and more cosines help a large table with little noise, and cost time in proportion.
    progress : bool
        Whether a fit that lasts more than a few seconds shows a bar on standard error.
    random_state : int, Generator, RandomState or None
    n_threads : int or None
        None means every core that this process may use.

    Attributes
    ----------
    feature_importances_ : ndarray
        Each column's share of how far shuffling a column moves the predictions. They sum to 1, or are all 0.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np, pandas as pd, lightkern as lk
    >>> homes = pd.DataFrame({"area": np.linspace(40, 160, 300), "town": ["Ayr", "Bath", None] * 100})
    >>> price = homes.area * homes.town.map({"Ayr": 2, "Bath": 5}).fillna(3)
    >>> model = lk.FourierRegressor(random_state=0).fit(homes, price)
    >>> mean, std = model.predict(pd.DataFrame({"area": 100, "town": ["Bath", "York"]}), return_std=True)
    >>> float(mean[0].round(-1)), bool(std[1] > 10 * std[0])  # York is new
    (500.0, True)
    """

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the predictions, as float64.

        With `return_std`, also return the standard deviation of a new target about each. It is scaled so
        that ±1.645 of it holds 90% of held-out rows, and it grows for rows unlike those of `fit`.
        """
        check_is_fitted(self)
        table, n_threads = read_table(self, X, reset=False), resolve_threads(self.n_threads)
        outputs, loss = self._model.outputs(table, n_threads)[:, 0], self._model.loss
        assert isinstance(loss, SquaredLoss)
        predictions = loss.centre + loss.scale * outputs
        if not check_flag("return_std", return_std):
            return predictions
        return predictions, loss.scale * self._model.deviations(table, outputs, n_threads)


@public
class FourierClassifier(ClassifierMixin, AdaptiveLearner):  # type: ignore[misc]
    """Classification on a raw table, by Fourier features whose frequencies are learned.

    It takes what `FourierRegressor` takes, and any number of classes. It minimises the log loss, and its
    probabilities are calibrated on held-out rows.

    Parameters
    ----------
    n_components, max_steps, progress, random_state, n_threads
        As in `FourierRegressor`.

    Attributes
    ----------
    classes_ : ndarray
    feature_importances_, n_features_in_, feature_names_in_
        As in `FourierRegressor`, for the logits.

    Examples
    --------
    >>> import pandas as pd, lightkern as lk
    >>> days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=350)})
    >>> shop = days.day.dt.day_name().eq("Sunday").map({True: "shut", False: "open"})
    >>> model = lk.FourierClassifier(random_state=0).fit(days, shop)
    >>> model.predict(pd.DataFrame({"day": ["2025-03-01", "2025-03-02"]})).tolist()
    ['open', 'shut']
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class for each row."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each row's probability of each class, in the order of `classes_`."""
        check_is_fitted(self)
        outputs = self._model.outputs(read_table(self, X, reset=False), resolve_threads(self.n_threads))
        loss, doubt = self._model.loss, self._model.doubt
        assert isinstance(loss, LogLoss)
        return (1 - doubt) * np.exp(loss.log_probabilities(outputs)) + doubt / loss.n_classes

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the natural logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _first_targets(
        self, y: Any, n_rows: int, classes: NDArray[Any] | None
    ) -> tuple[NDArray[np.float64], NDArray[Any]]:
        own_classes, labels = class_labels(y, n_rows)
        self.classes_: NDArray[Any] = own_classes if classes is None else classes
        if len(self.classes_) < 2:
            raise ValueError("y needs two or more classes, but has only 1 class")
        return np.searchsorted(self.classes_, own_classes)[labels].astype(np.float64), self.classes_


class ClassSet:
    """The classes in some rows. Like the last fit's sums, sets merge."""

    def __init__(self) -> None:
        self.classes: NDArray[Any] | None = None

    def empty_like(self) -> ClassSet:
        return ClassSet()

    def update(self, y: Any) -> ClassSet:
        other = ClassSet()
        other.classes = class_labels(y, len(y))[0]
        return self.merge(other)

    def merge(self, other: ClassSet) -> ClassSet:
        found = [classes for classes in (self.classes, other.classes) if classes is not None]
        self.classes = np.unique(np.concatenate(found)) if found else None
        return self


def fit_from_sample(
    learner: AdaptiveLearner, sample: dict[str, Any], classes: NDArray[Any] | None, summation: Summation
) -> None:
    """Search on a random sample of `fit`'s arguments, and leave the pass over all rows to `summation`."""
    learner._fit(sample["X"], sample["y"], sample.get("sample_weight"), classes, summation)
