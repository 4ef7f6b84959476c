"""causal-learn's PC search with our test, its RCIT and Fisher's z: time, and quality of the skeleton.

lightkern gets its default threads. The other tests get one BLAS thread, on which they are faster.
"""

import argparse
import re
import time

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from threadpoolctl import threadpool_limits

import harness
from lightkern.integrations import causallearn

Edges = set[frozenset[int]]
LEVEL = 0.01
SACHS_EXPERIMENTS = np.repeat(np.arange(9), [853, 902, 911, 723, 810, 799, 848, 913, 707])
LINKS = [np.tanh, np.abs, np.square, lambda v: np.sin(2 * v), lambda v: np.exp(-(v**2)), lambda v: v]
TESTS = ["lightkern", "lightkern-strata", "rcit", "fisherz"]


def skeleton(data: np.ndarray, test: str) -> tuple[Edges, float]:
    """Return the edges that PC keeps, and its seconds."""
    if test.startswith("lightkern"):
        test = causallearn.register(strata=SACHS_EXPERIMENTS if test.endswith("strata") else None)
    np.random.seed(0)  # noqa: NPY002 - causal-learn's RCIT draws from the global generator
    start = time.perf_counter()
    graph = pc(data, LEVEL, test, show_progress=False).G.graph
    return {frozenset(edge) for edge in np.argwhere(graph).tolist()}, time.perf_counter() - start


def quality(found: Edges, truth: Edges) -> tuple[float, float, float]:
    """Precision, recall and F1."""
    hits = len(found & truth)
    return hits / max(len(found), 1), hits / len(truth), 2 * hits / (len(found) + len(truth))


def read_sachs() -> tuple[np.ndarray, Edges]:
    path = harness.data_path("sachs/sachs.tsv")
    names = path.read_text(encoding="utf-8").splitlines()[0].split("\t")
    arrows = re.findall(r"(\w+) --> (\w+)", harness.data_path("sachs/truth.txt").read_text(encoding="utf-8"))
    return np.loadtxt(path, skiprows=1), {frozenset(map(names.index, arrow)) for arrow in arrows}


def nonlinear_graph(seed: int, n_nodes: int = 10, n_rows: int = 2000) -> tuple[np.ndarray, Edges]:
    """Each node is a sum of randomly chosen functions of its parents, plus normal noise."""
    rng = np.random.default_rng(seed)
    data, edges = rng.standard_normal((n_rows, n_nodes)), set()
    for child in range(n_nodes):
        for parent in np.flatnonzero(rng.random(child) < 0.3).tolist():
            effect = LINKS[rng.integers(len(LINKS))](data[:, parent])
            data[:, child] += rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) * effect / effect.std()
            edges.add(frozenset((parent, child)))
        data[:, child] = (data[:, child] - data[:, child].mean()) / data[:, child].std()
    return data, edges


def sachs(test: str) -> dict[str, float]:
    data, truth = read_sachs()
    found, seconds = skeleton(data, test)
    precision, recall, _ = quality(found, truth)
    return {"edges": len(found), "precision": precision, "recall": recall, "seconds": seconds}


def shuffled(test: str) -> dict[str, float]:
    data, _ = read_sachs()
    rng = np.random.default_rng(0)
    for experiment in range(9):
        rows = np.flatnonzero(experiment == SACHS_EXPERIMENTS)
        data[rows] = rng.permuted(data[rows], axis=0)
    return {"edges": len(skeleton(data, test)[0])}


def graphs(test: str) -> dict[str, float]:
    runs = []
    # The second look was designed on the first ten seeds, so they are not used.
    for seed in range(10, 20):
        data, truth = nonlinear_graph(seed)
        runs.append(quality(skeleton(data, test)[0], truth))
    return dict(zip(("precision", "recall", "f1"), np.mean(runs, axis=0), strict=True))


def main() -> None:
    studies = {"sachs": sachs, "shuffled": shuffled, "graphs": graphs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--tests", nargs="+", choices=TESTS, default=TESTS)
    arguments = parser.parse_args()
    for study in arguments.studies:
        for test in arguments.tests:
            if (study, test) != ("graphs", "lightkern-strata"):
                figures = studies[study](test)
                harness.save("causal_discovery", {"study": study, "test": test, **figures})
                print(
                    f"{study}, {test}:",
                    ", ".join(f"{name} {value:.3g}" for name, value in figures.items()),
                    flush=True,
                )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
