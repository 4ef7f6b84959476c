"""`lightkern demo`: both methods at work on data that is already installed."""

from __future__ import annotations

import argparse
import itertools
import re
import time

import numpy as np

import lightkern as lk


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo has no options."""


def run(arguments: argparse.Namespace) -> None:
    print(
        "lightkern {version}: {isa} instructions, {threads} threads, Eigen {eigen}".format(**lk.build_info())
    )
    _show_kernel_error()
    _show_hidden_dependence()
    _show_language_model()


def _show_kernel_error() -> None:
    from sklearn.datasets import load_digits
    from sklearn.metrics.pairwise import rbf_kernel

    digits = load_digits().data
    print(f"\n1. Fourier features in place of the kernel matrix of {len(digits):,} handwritten digits\n")
    print("   features   mean error")
    for width in (16, 64, 256, 1024, 4096):
        mapping = lk.RandomFourierFeatures(width, random_state=0)
        features = mapping.fit_transform(digits)
        error = np.abs(features @ features.T - rbf_kernel(digits, gamma=mapping.gamma_)).mean()
        print(f"   {width:8,}   {error:10.4f}", flush=True)


def _show_hidden_dependence() -> None:
    from scipy.stats import pearsonr
    from sklearn.datasets import load_wine

    wines = load_wine(as_frame=True).data
    print(f"\n2. Dependence that correlation misses, among the measurements of {len(wines)} wines\n")
    adjusted = lk.hsic_matrix(wines).adjusted_pvalue
    pairs = sorted(itertools.combinations(wines.columns, 2), key=lambda pair: adjusted.loc[pair])
    correlations = ((pair, pearsonr(wines[pair[0]], wines[pair[1]])) for pair in pairs)
    print(f"   {'pair':46}{'r':>6}{'its p':>8}{'HSIC p, adjusted':>19}")
    for pair, linear in itertools.islice((each for each in correlations if each[1].pvalue > 0.05), 3):
        names = " and ".join(pair)
        print(
            f"   {names:46}{linear.statistic:6.2f}{linear.pvalue:8.2f}{adjusted.loc[pair]:19.1e}",
            flush=True,
        )


def _reference_text() -> tuple[list[str], list[str]]:
    """The paragraphs of Python's language reference, with every tenth held out."""
    from pydoc_data.topics import topics

    paragraphs = (paragraph for topic in topics.values() for paragraph in topic.lower().split("\n\n"))
    # Topics repeat each other, and a repeat must not fall on both sides.
    lines = list(dict.fromkeys(filter(None, (" ".join(re.findall("[a-z]+", each)) for each in paragraphs))))
    return [line for index, line in enumerate(lines) if index % 10], lines[::10]


def _show_language_model() -> None:
    train, valid = _reference_text()
    print(
        "\n3. LightRNN on the 2,000 commonest words of Python's reference, from a random table\n", flush=True
    )
    began, hidden_size = time.monotonic(), 96
    model = lk.LightRNN(
        hidden_size,
        epochs=12,
        allocation="random",
        reallocations=3,
        dedicated_words=0,
        min_count=1,
        max_vocabulary=2000,
        progress=False,
    ).fit(train, valid)
    for entry in model.history_:
        if entry["event"] == "epoch":
            print(f"   epoch {entry['epoch']:2.0f}: held-out perplexity {entry['valid_perplexity']:6.1f}")
        elif entry["event"] == "reallocation":
            print(f"      the Hungarian solver moved {entry['words_moved']:,} words")

    print("\n   The commonest words in some rows of the table:")
    words, table = model.vocabulary_, model.table_
    for row in dict.fromkeys(model.position(word)[0] for word in ("is", "object", "the", "in", "called")):
        print(f"   row {row:2}:", *(words[index] for index in np.sort(table[row][table[row] >= 0])[:9]))
    ours, full = sum(table.shape) * hidden_size, len(words) * hidden_size
    print(f"\n   Its row and column vectors hold {ours:,} numbers; a full embedding holds {full:,}.")
    print(f"   The whole model has {model.n_parameters_:,}, and trained in {time.monotonic() - began:.0f} s.")
