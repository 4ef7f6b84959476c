"""Random Fourier features as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from lightkern._arrays import RandomSeed, estimator_input, naming_non_finite
from lightkern._pickling import public
from lightkern._resources import resolve_threads
from lightkern.kernels._learners.estimator import FourierEstimator


@public
class RandomFourierFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, FourierEstimator):  # type: ignore[misc]
    """Map rows to features whose dot products estimate a kernel (Rahimi and Recht 2007).

    Input is dense or sparse, and is never rescaled. float32 stays float32.

    Parameters
    ----------
    n_components : int
        The width of the output.
    kernel : {"gaussian", "rbf", "laplacian", "matern"}
        exp(−γ‖x−y‖₂²), under either name; exp(−γ‖x−y‖₁); or Matérn with length scale 1/√(2γ).
    gamma : float, "median" or "scale"
        "median" takes the median non-zero distance m in a random subsample: γ = 1/(2m²), or 1/m
        for the Laplacian. "scale" is 1/(columns × variance of X), as in scikit-learn.
    nu : float
        The smoothness of the Matérn kernel.
    feature_map : {"cos_sin", "cos_bias"}
        A cosine and a sine of each frequency, or one cosine with a random phase.
    sampling : {"auto", "iid", "orthogonal", "sobol"}
        How the frequencies are spread. All are unbiased; "auto" picks by kernel and shape.
    random_state : int, Generator, RandomState or None
        One seed and one γ give the same features, whatever rows `fit` saw.
    n_threads : int or None
        None means every core that this process may use.

    Attributes
    ----------
    gamma_ : float
        The γ in use.

    Examples
    --------
    >>> import lightkern as lk
    >>> features = lk.RandomFourierFeatures(4096, gamma=0.5, random_state=0)
    >>> x, y = features.fit_transform([[0, 0], [1, 1]])
    >>> round(float(x @ y), 1)  # exp(-1) = 0.37
    0.4
    """

    def __init__(
        self,
        n_components: int = 512,
        *,
        kernel: str = "gaussian",
        gamma: float | str = "median",
        nu: float = 1.5,
        feature_map: str = "cos_sin",
        sampling: str = "auto",
        random_state: RandomSeed = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.nu = nu
        self.feature_map = feature_map
        self.sampling = sampling
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: object = None) -> RandomFourierFeatures:
        """Choose γ and draw the frequencies. `y` is ignored."""
        resolve_threads(self.n_threads)
        self.__dict__.pop("_basis", None)
        self._fit_basis(estimator_input(self, X, reset=True), self.n_components)
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        """Return the rows × n_components features."""
        x = self._checked_rows(X)
        with naming_non_finite("X", x):
            return self._basis.transform(x, resolve_threads(self.n_threads))

    @property
    def _n_features_out(self) -> int:
        return self._basis.n_components

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
