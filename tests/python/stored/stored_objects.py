"""One small object of each kind that pickles, and what is asked of it once it is opened.

`python stored_objects.py FOLDER` writes them with the lightkern in use, and their answers beside them.
Do that once for each new format of pickle, and never over an older folder.
"""

import dataclasses
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest

import lightkern as lk
from lightkern.integrations import ctc, pgmpy

_rng = np.random.RandomState(0)
X, MORE = _rng.normal(size=(2, 120, 3))
Y = np.sin(X[:, 0]) + 0.3 * _rng.normal(size=120)
LABELS = np.array(["low", "mid", "high"])[np.digitize(Y, [-0.4, 0.4])]
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y, "label": pd.Series(LABELS, dtype=object)})
TABLE = FRAME[["a", "label"]].assign(day=pd.date_range("2024-01-01", periods=120))
TEXT = ["The cat sat, on the mat.", "the dog sat on the log"] * 20
FEW = {"n_components": 8, "random_state": 0}


def _model():
    return lk.LightRNN(8, epochs=2, tokenizer="punctuation", lowercase=True, n_threads=1).fit(TEXT)


def _model_and_state():
    model = _model()
    return model, model.advance(model.start_state(), "the")[1]


def _decorrelator():
    decorrelator = lk.OnlineDecorrelator(n_components=2)
    decorrelator.update(np.c_[X, Y])
    return decorrelator


def _pgmpy_test():
    test = pgmpy.IndependenceTest(FRAME)
    test("a", "y", ["b"])
    return test


def _monitor():
    monitor = lk.DriftMonitor(FRAME, run_length=1000, random_state=0)
    monitor.update(FRAME[:30])
    return monitor


def _memory():
    model = _model()
    memory = lk.Memory(model)
    memory.learn("Zoryana sat on the mat.")
    return model, memory


def _numbers(result):
    return [result.statistic, result.pvalue, result.n_samples]


def _use_result(result):
    return [*_numbers(result), *result._null.sample(50, np.random.default_rng(0)).shape]


def _use_model(model):
    answers = [model.score("The cat sat, on a log."), model.evaluate(TEXT).perplexity, len(model.history_)]
    assert model.fine_tune(TEXT, epochs=1).evaluate(TEXT).perplexity < answers[1]
    return [*answers, model.hidden_size, len(model.vocabulary_)]


def _use_pgmpy_test(test):
    return [test("a", "y", ["b"]), test.p_value_, test("b", "y", ["a"], significance_level=1e-4)]


# For each name: how it is made, and the numbers that it gives.
CASES = {
    "features": (lambda: lk.RandomFourierFeatures(**FEW).fit(X), lambda each: each.transform(MORE[:2])),
    "ridge": (
        lambda: lk.FourierRidge(**FEW).fit(X, Y),
        lambda each: [each.predict(MORE[:3]), each.partial_fit(MORE, Y).predict(MORE[:3])],
    ),
    "unfitted_ridge": (lambda: lk.FourierRidge(**FEW, gamma=0.5), lambda each: each.fit(X, Y).predict(X[:3])),
    "svc": (lambda: lk.FourierSVC(**FEW).fit(X, LABELS), lambda each: each.decision_function(MORE[:3])),
    "one_vs_rest_svc": (
        lambda: lk.FourierSVC(**FEW, multi_class="ovr").fit(X, LABELS),
        lambda each: each.decision_function(MORE[:3]),
    ),
    "hsic_accumulator": (
        lambda: lk.HSICAccumulator.from_sample(FRAME[["b", "label"]], Y, **FEW).update(
            FRAME[["b", "label"]], Y
        ),
        lambda each: _numbers(each.merge(each.empty_like().update(FRAME[["b", "label"]], Y[::-1])).test())[
            ::2
        ],
    ),
    "mmd_accumulator": (
        lambda: lk.MMDAccumulator.from_sample(X, **FEW).update(x=X),
        lambda each: _numbers(each.update(y=MORE).test())[::2],
    ),
    "decorrelator": (_decorrelator, lambda each: each.update(np.c_[MORE, MORE[:, 0] ** 2 + Y])[:5]),
    "asymptotic_result": (lambda: lk.hsic_test(X[:, 1], Y, null="asymptotic", **FEW), _use_result),
    "permutation_result": (lambda: lk.mmd_test(X, MORE, null="permutation", n_permutations=19), _use_result),
    "conditional_result": (lambda: lk.conditional_independence_test(X[:, 1], Y, X[:, 0]), _use_result),
    "matrix_result": (lambda: lk.hsic_matrix(X), lambda each: [each.normalized, each.adjusted_pvalue]),
    "table_assignment": (
        lambda: lk.assign_table(X[:5], MORE[:5]),
        lambda each: [*each.rows, *each.columns, each.cost],
    ),
    "score_function": (
        lambda: lk.hsic_scores,
        lambda each: SelectKBest(each, k=1).fit(X, Y).get_support(),
    ),
    "model": (_model, _use_model),
    "untrained_model": (
        lambda: lk.LightRNN(8, epochs=1, lowercase=True),
        lambda each: [len(each.fit(TEXT).vocabulary_)],
    ),
    "state": (_model_and_state, lambda each: [each[0].advance(each[1], "cat")[0]]),
    "evaluation": (lambda: _model().evaluate(TEXT), lambda each: dataclasses.astuple(each)[:4]),
    "ctc": (
        lambda: ctc.LanguageModel(_model(), alpha=0.3),
        lambda each: [each.score(each.get_start_state(), "the")[0]],
    ),
    "pgmpy": (_pgmpy_test, _use_pgmpy_test),
    "serial_result": (lambda: lk.hsic_test(X[:, 0], Y, serial=True, lags=2, **FEW), _use_result),
    "serial_mmd_result": (lambda: lk.mmd_test(X, MORE, serial=True, **FEW), _use_result),
    "clustered_result": (lambda: lk.hsic_test(X[:, 1], Y, clusters=np.arange(120) // 4, **FEW), _use_result),
    "paired_result": (lambda: lk.mmd_test(X, MORE, paired=True, **FEW), _use_result),
    "drift_report": (
        lambda: lk.compare(FRAME, FRAME.assign(a=FRAME["a"] + 1)),
        lambda each: [each.pvalue, each.effect, len(each.moved), *each.witness(FRAME[:3])],
    ),
    "drift_monitor": (_monitor, lambda each: [each.update(FRAME[30:60]).statistic]),
    "memory": (_memory, lambda each: [each[0].score("Zoryana sat", memory=each[1]), len(each[1])]),
    "regressor": (
        lambda: lk.FourierRegressor(4, max_steps=60, random_state=0).fit(TABLE, Y),
        lambda each: each.predict(TABLE[:3].assign(label=["low", "new", None]), return_std=True),
    ),
    "classifier": (
        lambda: lk.FourierClassifier(4, max_steps=60, random_state=0).fit(TABLE[["a", "day"]], LABELS),
        lambda each: each.predict_proba(TABLE[["a", "day"]][:3]),
    ),
    "ridge_by_evidence": (
        lambda: lk.FourierRidge(**FEW, gamma="auto").fit(X, Y),
        lambda each: each.partial_fit(MORE, Y).predict(MORE[:3], return_std=True),
    ),
    "document_scores": (lambda: _model().score_documents(TEXT[:2]), lambda each: [each.score, each.n_tokens]),
}


def answers(name, opened):
    return np.asarray(CASES[name][1](opened), float).ravel().tolist()


if __name__ == "__main__":
    folder, lines = Path(sys.argv[1]), []
    for name, (make, _) in CASES.items():
        pickled = pickle.dumps(make())
        (folder / f"{name}.pickle").write_bytes(pickled)
        lines.append(f"  {json.dumps(name)}: {json.dumps(answers(name, pickle.loads(pickled)))}")
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
