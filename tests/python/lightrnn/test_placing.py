"""The context start and reallocation on a text in shards, and with more words than get full care."""

import copy
import functools
import operator
import pickle

import numpy as np
import pytest

import lightkern as lk
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._files.storage import read_tensors, write_tensors
from lightkern.lightrnn._text.corpus import TokenStream
from lightkern.lightrnn._text.vocabulary import END_ID, Vocabulary
from lightkern.lightrnn._training.placing import context, excerpt, reallocation
from lightkern.lightrnn._training.placing.features import sum_features
from lightkern.lightrnn._training.placing.losses import placement_losses
from lightkern.lightrnn._training.placing.neighbours import count_neighbours
from lightkern.lightrnn._training.placing.reallocation import reallocate
from lightkern.lightrnn._training.placing.start import new_network
from lightkern.lightrnn._training.recipe import choose_shape
from lightkern.lightrnn._weights import EMPTY, Network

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
    whole, sharded = (
        text.total(sum_features, network, words, 1.0, len(IDS), n_threads=1) for text in (WHOLE, SHARDED)
    )
    assert np.array_equal(sharded.sums[:, -1], WHOLE.counts[words])
    np.testing.assert_allclose(sharded.sums, whole.sums, atol=1e-4)
    np.testing.assert_allclose(sharded.sample, whole.sample, atol=1e-5)


def test_shards_give_the_whole_texts_reallocation(network):
    (whole, n_moved), (sharded, _) = (reallocate(network, text, 1) for text in (WHOLE, SHARDED))
    assert n_moved > 20
    assert np.mean(whole == sharded) > 0.95


def test_neighbours_are_counted_for_the_wanted_words_alone():
    pairs = np.zeros((N_WORDS, N_WORDS))
    np.add.at(pairs, (np.r_[END_ID, IDS[:-1]], IDS), 1)
    words, neighbours = np.array([40, 3, 17, 5]), np.array([2, 0, 5])
    counted = SHARDED.total(count_neighbours, words, neighbours, 1.0, n_threads=1)
    assert np.array_equal(counted.left.toarray(), pairs.T[words][:, neighbours])
    assert np.array_equal(counted.right.toarray(), pairs[words][:, neighbours])


def test_a_long_text_is_read_in_evenly_spaced_pieces(monkeypatch):
    monkeypatch.setattr(excerpt, "_PIECE_TOKENS", 3)
    monkeypatch.setattr(excerpt, "_MOST_TOKENS", 9)
    share = excerpt.share_to_read(np.array([20, 8]))
    assert excerpt.excerpt(np.arange(28), share).tolist() == [0, 1, 2, 9, 10, 11, 18, 19, 20]
    assert excerpt.excerpt(np.arange(2), share).tolist() == [0, 1]


def cells_of(table):
    """Each word's cell, numbered over the whole table. Fails unless each has exactly one."""
    cells = np.flatnonzero(table != EMPTY)
    assert np.array_equal(np.sort(table.flat[cells]), np.arange(len(cells)))
    return cells[np.argsort(table.flat[cells])]


def limit_reallocation(monkeypatch, n_solved, n_chosen):
    n_losses = SHAPE.n_rows - SHAPE.n_dedicated + SHAPE.n_columns
    monkeypatch.setattr(reallocation, "_MOST_LOSSES_TO_SOLVE_ALL", 0)
    monkeypatch.setattr(reallocation, "_MOST_SOLVED_LOSSES", n_solved * n_losses)
    monkeypatch.setattr(reallocation, "_MOST_LOSSES", n_chosen * n_losses)


@pytest.mark.parametrize("n_solved", [0, 30])
def test_choosing_in_turn_keeps_most_of_the_solvers_gain(network, monkeypatch, n_solved):
    words = np.setdiff1d(np.arange(N_WORDS), network.table[: SHAPE.n_dedicated]).astype(np.int32)
    losses = placement_losses(network, WHOLE, words, 1)

    def loss(table):
        rows, columns = np.divmod(cells_of(table)[words], SHAPE.n_columns)
        vectors = losses.row_vectors[rows - SHAPE.n_dedicated] + losses.column_vectors[columns]
        return (losses.features * vectors).sum()

    limit_reallocation(monkeypatch, n_solved, N_WORDS)
    quick, best = (
        loss(network.table) - loss(reallocate(network, SHARDED, 1, exhaustive=flag)[0])
        for flag in (False, True)
    )
    assert 0.9 * best < quick < best


def test_the_rarest_words_move_only_when_evicted(network, monkeypatch):
    limit_reallocation(monkeypatch, 20, 60)
    table, n_moved = reallocate(network, SHARDED, 1)
    before, after = cells_of(network.table), cells_of(table)
    _, chosen, rarest = np.split(
        np.argsort(-WHOLE.counts, kind="stable"), np.array([0, 60]) + SHAPE.n_dedicated
    )
    is_evicted = np.isin(before[rarest], after[chosen])
    assert is_evicted.any()
    assert np.array_equal(before[rarest] != after[rarest], is_evicted)
    assert n_moved == np.count_nonzero(before != after)


def test_a_large_start_places_middling_words_by_neighbours_and_rare_ones_by_endings(monkeypatch):
    """Four classes follow each other in turn. Only the commonest and the rarest words end as their class."""
    monkeypatch.setattr(context, "_MOST_IN_ONE_BAND", 100)
    monkeypatch.setattr(context, "_CLUSTERED_COLUMNS", 5)
    monkeypatch.setattr(context, "_MOST_DESCRIBED", 200)
    rng, words = np.random.default_rng(0), np.arange(400)
    kinds, bands = (
        rng.permuted(np.tile(np.arange(4), (100, 1)), axis=1).ravel(),
        np.digitize(words, [100, 200]),
    )
    endings = np.where(bands == 1, "", np.array(["ами", "ого", "ing", "tion"])[kinds])
    spellings = [f"{word}{ending}" for word, ending in zip(words, endings, strict=True)]
    vocabulary = Vocabulary.of(["</s>", "<unk>", *spellings[2:]])
    occurrences = np.repeat(words, np.array([40, 20, 1])[bands])
    ids = np.column_stack([rng.permutation(occurrences[kinds[occurrences] == kind]) for kind in range(4)])
    text = TokenStream(ids.ravel().astype(np.int32), np.bincount(occurrences), "")
    shape = choose_shape(Arguments(4, dedicated_words=0), 400, ids.size)
    rows, columns = np.divmod(cells_of(new_network(shape, "context", text, vocabulary, 0, 1).table), 20)

    assert np.array_equal(np.digitize(columns, [5, 10]), bands)
    kind_of_row = np.array([np.bincount(kinds[(rows == row) & (bands == 0)]).argmax() for row in range(20)])
    for band in range(3):
        assert np.mean((kind_of_row[rows] == kinds)[bands == band]) > 0.6  # by chance, 0.25
    assert all((np.diff(columns[(rows == row) & (bands > 0)]) > 0).all() for row in range(20))


def test_a_checkpoint_without_the_setting_goes_on_moving_every_word(tmp_path, monkeypatch):
    limit_reallocation(monkeypatch, 0, 0)
    monkeypatch.setattr(reallocation, "_STAY_BONUS", 0)
    lines = [VOCABULARY.words_of(line[line > 1].tolist()) for line in IDS.reshape(-1, 16)]
    model = lk.LightRNN(8, epochs=2, reallocations=1, allocation="random", n_threads=1)
    path = tmp_path / "run"

    def words_moved():
        return sum(entry.get("words_moved", 0) for entry in model.history_)

    model.fit(lines)
    assert words_moved() == 0
    model.fit(lines, max_steps=1, checkpoint=path)
    tensors, content = read_tensors(path)
    del content["state"]["recipe"]["reallocates_exhaustively"]
    write_tensors(path, tensors, content)
    model.fit(lines, checkpoint=path, resume=True)
    assert words_moved() > 0
