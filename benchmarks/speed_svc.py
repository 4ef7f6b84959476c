"""FourierSVC on Adult against the exact SVC and RBFSampler + LinearSVC, at one gamma and C.

Every side gets float32 rows, the hinge loss and our tolerance.
"""

from typing import Any

import numpy as np
from sklearn.kernel_approximation import RBFSampler
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import lightkern as lk
from harness import race, report
from tabular_data import adult

if __name__ == "__main__":
    x, y, x_test, y_test = adult()
    x, x_test = x.astype(np.float32), x_test.astype(np.float32)
    errors = {}

    def fit_and_predict(name: str, model: Any) -> None:
        errors[name] = 100 * np.mean(model.fit(x, y).predict(x_test) != y_test)

    ours = lk.FourierSVC(random_state=0).fit(x, y)
    sampler = RBFSampler(n_components=ours.n_components_, gamma=ours.gamma_, random_state=0)
    linear = make_pipeline(sampler, LinearSVC(loss=ours.loss, tol=ours.tol, random_state=0))
    exact = SVC(gamma=ours.gamma_, tol=ours.tol, cache_size=4000)
    work = "FourierSVC on Adult, fit and predict"

    seconds = race(
        lambda: fit_and_predict("FourierSVC", ours), lambda: fit_and_predict("LinearSVC", linear), repeats=2
    )
    report(work, "RBFSampler + LinearSVC", *seconds, target=2, chart="FourierSVC on Adult")
    report(work, "SVC", seconds[0], *race(lambda: fit_and_predict("SVC", exact), repeats=1), target=10)
    print("test error:", ", ".join(f"{name} {error:.2f}%" for name, error in errors.items()))
    assert errors["FourierSVC"] < errors["SVC"] + 0.3
