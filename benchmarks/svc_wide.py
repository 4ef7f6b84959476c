"""FourierSVC against SVC, at each one's default gamma, on three problems with 768 columns."""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.svm import SVC

import lightkern as lk
from tabular_data import digits

N_COLUMNS = 768


def problems(rng: np.random.Generator) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    pixels, digit = digits()
    lifted = pixels @ rng.normal(size=(64, N_COLUMNS)) / 8 + rng.normal(size=(len(digit), N_COLUMNS))
    topic = rng.integers(10, size=4000)
    embeddings = 0.12 * rng.normal(size=(10, N_COLUMNS))[topic] + rng.normal(size=(4000, N_COLUMNS))
    clusters = make_classification(
        4000, N_COLUMNS, n_informative=40, n_redundant=100, n_clusters_per_class=4, random_state=0
    )
    return {
        "noisy digits": (lifted, digit),
        "ten faint topics": (embeddings, topic),
        "interleaved clusters": clusters,
    }


if __name__ == "__main__":
    for name, (x, y) in problems(np.random.default_rng(0)).items():
        train, test = (x[::2], y[::2]), (x[1::2], y[1::2])
        ours = lk.FourierSVC(random_state=0).fit(*train)
        models = {
            "SVC at the same gamma": SVC(gamma=ours.gamma_),
            "FourierSVC()": ours,
            "SVC()": SVC(),
            'FourierSVC(gamma="scale")': lk.FourierSVC(gamma="scale", random_state=0),
        }
        print(
            name + ":",
            ", ".join(f"{title} {model.fit(*train).score(*test):.1%}" for title, model in models.items()),
        )
