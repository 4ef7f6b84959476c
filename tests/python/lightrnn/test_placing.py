"""The context start and reallocation on a text in shards."""

import copy
import functools
import operator
import pickle

import numpy as np
import pytest

from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._text.vocabulary import END_ID, Vocabulary
from lightkern.lightrnn._training.placing.features import sum_features
from lightkern.lightrnn._training.placing.reallocation import reallocate
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_shape
from lightkern.lightrnn._weights import Network

N_WORDS, PIECE = 300, 512  # the network reads a text in pieces of this length, each from a fresh state
VOCABULARY = Vocabulary.of(["</s>", "<unk>", *(f"w{word}" for word in range(2, N_WORDS))])
SHAPE = choose_shape(Arguments(8, dedicated_words=10), N_WORDS, 8 * PIECE)


def zipf_ids():
    odds = 1 / np.arange(1, N_WORDS + 1)
    ids = np.random.default_rng(0).choice(N_WORDS, 8 * PIECE, p=odds / odds.sum()).astype(np.int32)
    ids[PIECE - 1 :: PIECE] = END_ID
    return ids


IDS = zipf_ids()


class Shards:
    """A text with nothing but counts and sums, whose arguments and results travel as pickles."""

    def __init__(self, *cuts):
        self._shards = np.split(IDS, [PIECE * cut for cut in cuts])
        self.counts = np.bincount(IDS, minlength=N_WORDS)

    def total(self, summarise, *arguments, n_threads):
        summarise, arguments = pickle.loads(pickle.dumps((summarise, arguments)))
        parts = [pickle.loads(pickle.dumps(summarise(ids, *arguments, n_threads=1))) for ids in self._shards]
        before = pickle.dumps(copy.deepcopy(parts))
        total = functools.reduce(operator.add, parts)
        assert pickle.dumps(copy.deepcopy(parts)) == before
        return total


WHOLE, SHARDED = Shards(), Shards(1, 1, 5)  # one shard is empty


@pytest.fixture(scope="module")
def network():
    table = new_network(SHAPE, "random", WHOLE, VOCABULARY, 0, 1).table
    return Network(SHAPE, table, np.random.default_rng(0).normal(size=SHAPE.n_parameters).astype(np.float32))


def test_shards_give_the_whole_texts_context_start():
    whole, sharded = (new_network(SHAPE, "context", text, VOCABULARY, 0, 1) for text in (WHOLE, SHARDED))
    assert np.array_equal(whole.table, sharded.table)


def test_the_shards_features_add_up_to_the_whole_texts(network):
    words = network.table[SHAPE.n_dedicated + 1]
    words = words[words >= 0]
    whole, sharded = (text.total(sum_features, network, words, 1.0, n_threads=1) for text in (WHOLE, SHARDED))
    assert np.array_equal(sharded.sums[:, -1], WHOLE.counts[words])
    np.testing.assert_allclose(sharded.sums, whole.sums, atol=1e-4)
    np.testing.assert_allclose(sharded.sample, whole.sample, atol=1e-5)


def test_shards_give_the_whole_texts_reallocation(network):
    (whole, n_moved), (sharded, _) = (reallocate(network, text, 1) for text in (WHOLE, SHARDED))
    assert n_moved > 20
    assert np.mean(whole == sharded) > 0.95
