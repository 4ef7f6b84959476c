"""The learners that FourierRegressor and FourierClassifier are compared with, each at its defaults."""

import contextlib
import io
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

VALIDATION_SHARE = 0.2  # xRFM must be given some of the training rows to choose its round


class Xrfm(BaseEstimator):
    def __init__(self, is_classes: bool) -> None:
        import xrfm  # here, so that no fit is timed with the import

        self.is_classes, self._make = is_classes, xrfm.xRFM

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        """The rows must be in random order."""
        if self.is_classes:
            self.classes_, y = np.unique(y, return_inverse=True)
        else:
            y = y.astype(np.float32)[:, None]
        x, cut = x.astype(np.float32), round(VALIDATION_SHARE * len(y))
        self.model_ = self._make(device="cpu", random_state=0, verbose=False)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            self.model_.fit(x[cut:], y[cut:], x[:cut], y[:cut])
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        predictions = np.ravel(self.model_.predict(x.astype(np.float32)))
        return self.classes_[predictions] if self.is_classes else predictions


def boosting(is_classes: bool) -> Any:
    """It reads categories and gaps itself."""
    return (HistGradientBoostingClassifier if is_classes else HistGradientBoostingRegressor)(random_state=0)


def exact_kernel(is_classes: bool) -> Any:
    return scaled(SVC() if is_classes else KernelRidge(kernel="rbf"), is_classes)


def xrfm(is_classes: bool) -> Any:
    return scaled(Xrfm(is_classes), is_classes)


def scaled(learner: Any, is_classes: bool) -> Any:
    """Labels become one-hot, gaps the median and a flag, and numbers, the target too, z-scores."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    labels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=labels
    )
    pipeline = make_pipeline(columns, learner)
    return pipeline if is_classes else TransformedTargetRegressor(pipeline, transformer=StandardScaler())
