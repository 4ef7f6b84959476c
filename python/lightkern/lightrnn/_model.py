"""The public LightRNN class."""

from __future__ import annotations

import dataclasses
import inspect
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lightkern._arrays import RandomSeed, make_generator
from lightkern._checks import check_choice, check_flag, check_integer, check_number, is_word
from lightkern._native import core
from lightkern._pickling import pack, public, unpack
from lightkern._resources import resolve_threads
from lightkern.lightrnn._arguments import Arguments
from lightkern.lightrnn._documents import DocumentScores, score_documents
from lightkern.lightrnn._files.model_file import read_model, write_model
from lightkern.lightrnn._memory import Memory, native_memory
from lightkern.lightrnn._perplexity import EvaluationResult, mean_unknown_loss, perplexity_or_infinity
from lightkern.lightrnn._scoring import LN_10, ScoringRules, check_batch, check_penalty, score_words
from lightkern.lightrnn._state import State
from lightkern.lightrnn._text.advice import warn_if_perplexity_misleads
from lightkern.lightrnn._text.sources import Corpus, Reader, describe
from lightkern.lightrnn._text.tokenizers import END, Sentence, is_collection, python_items
from lightkern.lightrnn._text.vocabulary import UNKNOWN_ID
from lightkern.lightrnn._trained_model import NotTrainedError, Trained
from lightkern.lightrnn._training.options import FitOptions
from lightkern.lightrnn._weights import Network

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from lightkern._text import FilePath
    from lightkern.lightrnn._training.loop import Loop
    from lightkern.lightrnn._training.site import OpenSite, Words


@public
class LightRNN:
    """An LSTM language model whose words share row and column vectors (Li et al. 2016).

    A corpus is a path, a list of `Path` objects, or an iterable of sentences, each a string or a
    list of tokens. "auto" picks a value from the size of the corpus.

    Args:
        hidden_size: The width of the LSTM.
        embedding_size: The width of each row vector and column vector.
        num_layers: The number of stacked LSTM layers.
        tied: Whether input and output vectors are the same.
        word_bias: Whether each word has an output bias of its own.
        epochs: Passes over the text, in all.
        batch_size: Streams of text trained side by side.
        bptt: Steps through which gradients flow back.
        dropout: The share of activations dropped in training.
        learning_rate: AdamW's highest rate.
        weight_decay: AdamW's decay.
        allocation: The first table: "random" as in the paper, or "context" from words' neighbours.
        reallocations: How many times training moves words to better cells.
        dedicated_words: How many of the commonest words get a row each.
        min_count: Rarer words become `<unk>`. "auto" is 2, or 1 if the text holds `<unk>` already,
            has under 10,000 words, or is mostly words seen once.
        max_vocabulary: The most entries of `vocabulary_`, its two marks included.
        tokenizer: "whitespace", "punctuation" (marks are words), "words" (marks are dropped) or "char".
        lowercase: Whether to fold all text to lower case.
        split_sentences: Whether to split a line where a sentence ends.
        keep_blank_lines: Whether a corpus's blank line counts as an end mark, or is skipped.
        random_state: The seed.
        n_threads: None means every core that this process may use.
        progress: Whether to draw progress bars; "auto" does so in a terminal or a notebook.

    >>> import lightkern as lk
    >>> model = lk.LightRNN(16).fit(["the cat sat on the mat"] * 200)
    >>> model.predict_next("the cat", k=1)[0][0]
    'sat'
    """

    def __init__(
        self,
        hidden_size: int | str = "auto",
        *,
        embedding_size: int | str = "auto",
        num_layers: int = 1,
        tied: bool | str = "auto",
        word_bias: bool | str = "auto",
        epochs: int | str = "auto",
        batch_size: int | str = "auto",
        bptt: int | str = "auto",
        dropout: float | str = "auto",
        learning_rate: float | str = "auto",
        weight_decay: float | str = "auto",
        allocation: str = "auto",
        reallocations: int | str = "auto",
        dedicated_words: int | str = "auto",
        min_count: int | str = "auto",
        max_vocabulary: int | None = None,
        tokenizer: str = "whitespace",
        lowercase: bool = False,
        split_sentences: bool = False,
        keep_blank_lines: bool = False,
        random_state: int | None = 0,
        n_threads: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.hidden_size = hidden_size
        self.embedding_size = embedding_size
        self.num_layers = num_layers
        self.tied = tied
        self.word_bias = word_bias
        self.epochs = epochs
        self.batch_size = batch_size
        self.bptt = bptt
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.allocation = allocation
        self.reallocations = reallocations
        self.dedicated_words = dedicated_words
        self.min_count = min_count
        self.max_vocabulary = max_vocabulary
        self.tokenizer = tokenizer
        self.lowercase = lowercase
        self.split_sentences = split_sentences
        self.keep_blank_lines = keep_blank_lines
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress
        self._result: Trained | None = None
        if isinstance(hidden_size, os.PathLike) or (
            isinstance(hidden_size, str) and _is_like_a_path(hidden_size)
        ):
            raise ValueError(
                f"hidden_size must be an integer or 'auto', not {hidden_size!r}; "
                f"to open a saved model, use LightRNN.load({os.fspath(hidden_size)!r})"
            )
        self._arguments()

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, parameter in inspect.signature(LightRNN).parameters.items()
            if getattr(self, name) != parameter.default
        )
        return f"LightRNN({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        return pack(vars(self) | {"_result": self._result and self._result.to_plain()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = unpack(state)
        plain = attributes.get("_result")
        vars(self).update(attributes, _result=plain and Trained.from_plain(plain))

    # Training

    def fit(
        self,
        train: Corpus,
        valid: Corpus | None = None,
        *,
        vocabulary: FilePath | Iterable[str] | None = None,
        max_steps: int | None = None,
        max_minutes: float | None = None,
        checkpoint: FilePath | None = None,
        resume: bool = False,
        encoding: str | None = None,
        errors: str = "strict",
    ) -> Self:
        """Train from scratch, and return the model.

        With `valid`, the model that is best on it is kept; without, the last. After Ctrl-C the
        model holds the best so far. `vocabulary`, a list or a file of words, overrides `min_count`
        and `max_vocabulary`. Training saves itself to `checkpoint` as it goes, and `resume=True` goes
        on from there to the model that an unbroken run gives. UTF-8, and UTF-16 with its mark,
        need no `encoding`. `errors` is "strict", "replace" or "ignore", as in `open`.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16, epochs=2).fit(["a b", "b a"], valid=["a c"])
        >>> "a" in model, "c" in model
        (True, False)
        """
        from lightkern.lightrnn._training.site import ThisMachine

        fit_at(
            ThisMachine.open,
            self,
            train,
            valid,
            vocabulary=vocabulary,
            max_steps=max_steps,
            max_minutes=max_minutes,
            checkpoint=checkpoint,
            resume=resume,
            encoding=encoding,
            errors=errors,
        )
        return self

    def fine_tune(
        self,
        train: Corpus,
        valid: Corpus | None = None,
        *,
        epochs: int | str = "auto",
        learning_rate: float | str = "auto",
        max_steps: int | None = None,
        max_minutes: float | None = None,
        checkpoint: FilePath | None = None,
        resume: bool = False,
        encoding: str | None = None,
        errors: str = "strict",
    ) -> Self:
        """Train the weights on, keeping the vocabulary and the table, and return the model.

        `epochs` and `learning_rate` apply to this call alone. The rest is as in `fit`.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["a b"] * 200)
        >>> before = model.score("b a")
        >>> model.fine_tune(["b a"] * 200).score("b a") > before
        True
        """
        from lightkern.lightrnn._training.fitting import prepare_fine_tuning

        start = self._trained
        options = FitOptions(
            arguments=self._arguments(epochs=epochs, learning_rate=learning_rate, reallocations=0),
            n_threads=resolve_threads(self.n_threads),
            progress=self.progress,
            max_steps=max_steps,
            max_minutes=max_minutes,
            checkpoint=checkpoint,
            resume=resume,
            encoding=encoding,
            errors=errors,
        )
        self._train(prepare_fine_tuning(start, train, valid, options), start.precision)
        return self

    # Files

    def save(self, path: FilePath, *, quantize: str | None = None, compact: bool = False) -> None:
        """Write the whole model to one safetensors file, atomically.

        `quantize="int8"` stores the weight matrices in a quarter of the space. `compact=True` writes
        the layout for devices, which is smaller and quicker to open.

        >>> import tempfile, lightkern as lk
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     lk.LightRNN(8, epochs=1).fit(["a b"]).save(f"{folder}/model.lk", quantize="int8")
        """
        write_model(path, self._trained, self._arguments(), quantize=quantize, compact=compact)

    @classmethod
    def load(cls, path: FilePath, *, n_threads: int | None = None, precision: str = "float32") -> Self:
        """Read a file that `save` wrote. It is checked whole, and nothing in it is executed.

        `precision="int8"` computes in integers, however the file stores its weights. That is faster
        and takes less memory, and scores differ a little.

        >>> import tempfile, lightkern as lk
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     lk.LightRNN(8, epochs=1).fit(["a b"]).save(f"{folder}/model.lk")
        ...     "a" in lk.LightRNN.load(f"{folder}/model.lk")
        True
        """
        resolve_threads(n_threads)
        trained, arguments = read_model(path, precision)
        model = cls(**dataclasses.asdict(arguments), n_threads=n_threads)
        model._result = trained
        return model

    # Scoring

    def evaluate(
        self,
        corpus: Corpus,
        *,
        context: str = "running",
        adapt: bool = False,
        memory: Memory | None = None,
        encoding: str | None = None,
        errors: str = "strict",
    ) -> EvaluationResult:
        """Measure perplexity on a corpus, with no penalty for unknown words.

        With `context="running"` the state crosses lines, as in published figures. With "sentence"
        each line starts afresh, as in `score`. `adapt=True` learns each word once it is scored, in a new
        `Memory` or a copy of `memory`. The result has `perplexity`, `perplexity_excluding_unknown`,
        `n_tokens` (with one end mark a line), `n_unknown`, and `bits_per_word`, spelling included.

        >>> import lightkern as lk
        >>> result = lk.LightRNN(16).fit(["the cat sat"] * 200).evaluate(["the dog sat"])
        >>> result.n_tokens, result.n_unknown
        (4, 1)
        """
        from lightkern.lightrnn._text.corpus import read_corpus

        trained = self._trained
        resets = check_choice("context", context, ("running", "sentence")) == "sentence"
        adapt = check_flag("adapt", adapt)
        remembered = native_memory(memory, trained, adapt=adapt)
        reader = Reader(trained.tokenizer, encoding, errors)
        stream = read_corpus(corpus, reader, trained.vocabulary, "evaluation", has_fingerprint=False)
        restarts = core.lightrnn.Context.lines if resets else core.lightrnn.Context.running
        n_threads = resolve_threads(self.n_threads)
        result = EvaluationResult(
            **trained.native.evaluate(stream.spelled(), restarts, remembered, adapt, n_threads)
        )
        are_cheap = mean_unknown_loss(result) < math.log(len(trained.vocabulary))
        name = describe(corpus, "evaluation")
        warn_if_perplexity_misleads(name, stream.n_unknown, stream.n_words, are_cheap=are_cheap)
        return result

    def score(
        self,
        sentence: Sentence,
        bos: bool = True,
        eos: bool = True,
        *,
        unknown_penalty: float | str = "auto",
        memory: Memory | None = None,
    ) -> float:
        """The log10 probability of a sentence (a string or a list of tokens), as in KenLM.

        `bos` says that the words start a sentence, and `eos` that they end one. Each unknown word
        scores as `<unk>` less `unknown_penalty`. "auto" charges for its letters; in a model of the
        first release, which has no speller, it is 6. A `memory` is mixed in, and not changed.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> model.score("the cat sat") > model.score("sat cat the")
        True
        """
        total = float(
            self.score_batch([sentence], bos, eos, unknown_penalty=unknown_penalty, memory=memory)[0]
        )
        if isinstance(sentence, list | tuple) and any(
            " " in token.strip() and token not in self for token in sentence
        ):
            warnings.warn(
                "score read this list as one sentence's tokens; for many sentences, use score_batch",
                stacklevel=2,
            )
        return total

    def score_batch(
        self,
        sentences: Iterable[Sentence],
        bos: bool = True,
        eos: bool = True,
        *,
        unknown_penalty: float | str = "auto",
        memory: Memory | None = None,
    ) -> NDArray[np.float64]:
        """The `score` of each sentence, blank ones included, computed together on all threads.

        >>> import lightkern as lk
        >>> lk.LightRNN(16).fit(["the cat sat"] * 200).score_batch(["the cat", "", "sat"]).shape
        (3,)
        """
        check_batch(sentences)
        batches = self._word_scores(sentences, ScoringRules(bos, eos, unknown_penalty, memory))
        return np.concatenate([batch.totals() for batch in batches])

    def score_documents(
        self,
        documents: Iterable[str],
        *,
        unknown_penalty: float | str = "auto",
        adapt: bool = False,
        memory: Memory | None = None,
    ) -> DocumentScores:
        """Arrays of `score`, `perplexity`, `n_tokens` and `n_unknown`, with an entry for each document.

        A document is a string. Each of its lines is scored as by `score`, so unknown words are paid
        for, and lines without words are left out. Documents are read once, and may be a generator.
        With `adapt=True` each learns from its own words, in a new `Memory` or a copy of `memory`.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> text, junk = model.score_documents(["the cat sat\\nthe cat sat", "xq zzv"]).perplexity
        >>> bool(text < 2 < junk)
        True
        """
        rules = ScoringRules(True, True, unknown_penalty, memory, adapt)
        trained, n_threads = self._trained, resolve_threads(self.n_threads)
        return score_documents(
            documents, lambda lines: score_words(trained, lines, rules, n_threads), apart=rules.adapt
        )

    def full_scores(
        self,
        sentence: Sentence,
        bos: bool = True,
        eos: bool = True,
        *,
        unknown_penalty: float | str = "auto",
        memory: Memory | None = None,
    ) -> Iterator[tuple[float, int, bool]]:
        """KenLM's triple for each word and the end mark: (log10 probability, length, is unknown).

        The length counts the word, all that came before it, and the start mark.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> [triple[1:] for triple in model.full_scores("the dog")]
        [(2, False), (3, True), (4, False)]
        """
        scores = next(self._word_scores([sentence], ScoringRules(bos, eos, unknown_penalty, memory)))
        shortest = 2 if bos else 1
        lengths = range(shortest, shortest + scores.lengths[0])
        return zip(scores.log10.tolist(), lengths, scores.is_unknown, strict=True)

    def perplexity(
        self, sentence: Sentence, *, unknown_penalty: float | str = "auto", memory: Memory | None = None
    ) -> float:
        """10 ** (-score / n) for one sentence, where n counts its words and the end mark.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> model.perplexity("the cat sat") < model.perplexity("cat the sat")
        True
        """
        scores = next(self._word_scores([sentence], ScoringRules(True, True, unknown_penalty, memory)))
        return perplexity_or_infinity(-LN_10 * float(scores.log10.mean()))

    def start_state(self, bos: bool = True) -> State:
        """The state for `advance` before the first word; with `bos=False`, in mid-sentence.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> model.start_state() == model.start_state()
        True
        """
        trained = self._trained
        values, recent = trained.state_after([], bos)
        return State(values, trained.identity, recent)

    def advance(
        self, state: State, word: str, *, unknown_penalty: float | str = "auto", memory: Memory | None = None
    ) -> tuple[float, State]:
        """The log10 probability of `word` after `state`, and the next state.

        Over a sentence's words and then "</s>", the values sum to its `score`. A `word` that the
        tokenizer splits counts as all of its parts.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> first, state = model.advance(model.start_state(), "the")
        >>> last, state = model.advance(state, "</s>")
        >>> abs(first + last - model.score("the")) < 1e-4
        True
        """
        trained = self._trained
        native_state = _checked_state(state, trained)
        if not isinstance(word, str):
            raise TypeError(f"word must be a string, not {word!r}")
        penalty = check_penalty(unknown_penalty)
        if state._forecast is None:
            state._forecast = trained.native.forecast(native_state)
        remembered = native_memory(memory, trained)
        log10, (values, recent) = trained.native.advance(state._forecast, word, penalty, remembered)
        return log10, State(values, state._owner, recent)

    def __contains__(self, word: object) -> bool:
        """Whether the model knows `word`. As in KenLM, `<unk>` itself is not known."""
        trained = self._trained
        if not isinstance(word, str):
            return False
        return bool(trained.vocabulary.ids([trained.tokenizer.normalize(word)])[0] != UNKNOWN_ID)

    # What comes next

    def next_word_log_probs(
        self, prefix: Sentence | State = "", *, memory: Memory | None = None
    ) -> NDArray[np.float64]:
        """The natural log probability of each entry of `vocabulary_`, after a sentence's `prefix`.

        That of `<unk>` includes the new words of a `memory`.

        >>> import numpy as np, lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> round(float(np.exp(model.next_word_log_probs("the")).sum()), 4)
        1.0
        """
        trained = self._trained
        return trained.native.word_log_probs(_state_after(prefix, trained), native_memory(memory, trained))

    def predict_next(
        self,
        prefix: Sentence | State = "",
        k: int = 10,
        *,
        skip_special: bool = True,
        starts_with: str = "",
        memory: Memory | None = None,
        max_typos: int = 0,
        ignore_case: bool = False,
    ) -> list[tuple[str, float]]:
        """Exactly the `k` likeliest words after `prefix`, with their probabilities, best first.

        Parameters
        ----------
        prefix : str, list of str or State
            The sentence so far, less any unfinished word.
        k : int
            The most words to return.
        skip_special : bool
            Whether to leave out `</s>` and `<unk>`.
        starts_with : str
            Keeps only the words that start with these letters. It changes no word's probability.
        memory : Memory, optional
            Its words and phrases become likelier, and its new words can be suggested.
        max_typos : int
            How many of those letters, up to 2, may be wrong, missing, extra, or swapped with the next.
            Each typo divides a word's probability by 1,000.
        ignore_case : bool
            Whether those letters match in either case. Words come as the model spells them.

        Examples
        --------
        >>> import lightkern as lk
        >>> model = lk.LightRNN(16).fit(["the cat sat"] * 200)
        >>> [word for word, _ in model.predict_next("the", 1)]
        ['cat']
        >>> [word for word, _ in model.predict_next("the", starts_with="s")]
        ['sat']
        >>> [word for word, _ in model.predict_next("the", starts_with="CTA", ignore_case=True, max_typos=1)]
        ['cat']
        """
        trained = self._trained
        k = min(check_integer("k", k), len(trained.vocabulary) + core.runtime.MOST_MEMORY_WORDS)
        if not isinstance(starts_with, str):
            raise TypeError(f"starts_with must be a string, not {starts_with!r}")
        skip_special = check_flag("skip_special", skip_special)
        max_typos = check_integer("max_typos", max_typos, 0, core.runtime.MOST_TYPOS)
        ignore_case = check_flag("ignore_case", ignore_case)
        state, remembered = _state_after(prefix, trained), native_memory(memory, trained)
        return trained.native.predict_next(
            state, k, starts_with, skip_special, max_typos, ignore_case, remembered
        )

    def generate(
        self,
        prefix: Sentence = "",
        *,
        max_words: int = 50,
        temperature: float = 1.0,
        skip_unknown: bool = False,
        random_state: RandomSeed = None,
    ) -> str:
        """Sample the words that follow `prefix`, up to the sentence's end or `max_words`.

        Each word is drawn in proportion to its probability to the power 1 / `temperature`, so 0
        takes the likeliest. `skip_unknown` never draws `<unk>`. The result leaves `prefix` out.

        >>> import lightkern as lk
        >>> lk.LightRNN(16).fit(["the cat sat"] * 200).generate("the", temperature=0)
        'cat sat'
        """
        trained = self._trained
        max_words = check_integer("max_words", max_words, 0)
        temperature = check_number("temperature", temperature, at_least=0)
        seed = int(make_generator(random_state).integers(2**63))
        skip_unknown = check_flag("skip_unknown", skip_unknown)
        return trained.native.generate(
            trained.state_after(prefix), max_words, temperature, skip_unknown, seed
        )

    # What a trained model is made of

    @property
    def vocabulary_(self) -> tuple[str, ...]:
        """`</s>`, `<unk>`, and then the words by falling count.

        >>> import lightkern as lk
        >>> lk.LightRNN(8, epochs=1).fit(["a b b"]).vocabulary_
        ('</s>', '<unk>', 'b', 'a')
        """
        return self._trained.vocabulary.words

    @property
    def table_(self) -> NDArray[np.int32]:
        """Rows × columns of indexes into `vocabulary_`, with -1 in empty cells.

        >>> import lightkern as lk
        >>> int((lk.LightRNN(8, epochs=1).fit(["a b b"]).table_ >= 0).sum())
        4
        """
        table = self._trained.network.table.view()
        table.flags.writeable = False
        return table

    @property
    def n_parameters_(self) -> int:
        """The number of trained weights.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b b"])
        >>> model.n_parameters_ == sum(array.size for array in model.get_weights().values())
        True
        """
        return self._trained.shape.n_parameters

    @property
    def history_(self) -> list[dict[str, Any]]:
        """What happened in the last `fit` or `fine_tune`: its start, epochs and reallocations.

        >>> import lightkern as lk
        >>> [record["event"] for record in lk.LightRNN(8, epochs=2).fit(["a b b"]).history_]
        ['start', 'epoch', 'reallocation', 'epoch']
        """
        return self._trained.history

    def position(self, word: str) -> tuple[int, int]:
        """A word's (row, column) in `table_`. An unknown word has the cell of `<unk>`.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b b"])
        >>> model.vocabulary_[model.table_[model.position("a")]]
        'a'
        """
        return self._trained.native.network.position(int(self._word_ids([word])[0]))

    def word_vectors(self, words: Iterable[str]) -> NDArray[np.float32]:
        """A row for each word: its input row vector and column vector, joined.

        An unknown word has the vectors of `<unk>`, and a dedicated word has zeros for its column.
        A single string gives a single vector.

        >>> import lightkern as lk
        >>> lk.LightRNN(8, embedding_size=8, epochs=1).fit(["a b b"]).word_vectors(["a", "b"]).shape
        (2, 16)
        """
        if isinstance(words, str):
            return self.word_vectors([words]).ravel()
        if not is_collection(words):
            raise TypeError(f"words must be a string or a list of strings, not {words!r:.80}")
        return self._trained.network.word_vectors(self._word_ids(words))

    def get_weights(self) -> dict[str, NDArray[np.float32]]:
        """Copies of the weights, by name. The manual's page on the file format describes each.

        >>> import lightkern as lk
        >>> {array.dtype.name for array in lk.LightRNN(8, epochs=1).fit(["a b"]).get_weights().values()}
        {'float32'}
        """
        return {name: array.copy() for name, array in self._trained.network.named_weights().items()}

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Replace all the weights with finite arrays, named and shaped as by `get_weights`.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b"])
        >>> model.set_weights({name: array / 2 for name, array in model.get_weights().items()})
        """
        old = self._trained
        if not isinstance(weights, Mapping):
            raise TypeError(f"weights must be a dict like get_weights(), not a {type(weights).__name__}")
        network = Network.from_named(old.network.shape, old.network.table, weights)
        self._result = old.with_network(network)

    def loss_and_gradients(
        self, sentences: Iterable[Sentence]
    ) -> tuple[float, dict[str, NDArray[np.float32]]]:
        """The summed negative natural log likelihood, and its gradient as a dict like `get_weights`.

        Each sentence starts from the start state and includes its end mark. There is no dropout.

        >>> import lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b"])
        >>> loss, gradients = model.loss_and_gradients(["a b", "b"])
        >>> loss > 0 and gradients.keys() == model.get_weights().keys()
        True
        """
        trained = self._trained
        if not is_collection(sentences) or hasattr(sentences, "columns"):
            raise TypeError("loss_and_gradients takes a list of sentences; put a single one in a list")
        words = [
            word for sentence in python_items(sentences) for word in (*trained.tokenizer.words(sentence), END)
        ]
        if not words:
            raise ValueError("loss_and_gradients needs at least one sentence")
        return trained.network.loss_and_gradients(trained.vocabulary.ids(words))

    def _word_ids(self, words: Iterable[str]) -> NDArray[np.int32]:
        trained = self._trained
        spellings = []
        for word in python_items(words):
            if not isinstance(word, str):
                raise TypeError(f"a word must be a string, not {word!r}")
            spellings.append(trained.tokenizer.normalize(word))
        return trained.vocabulary.ids(spellings)

    def _word_scores(
        self, sentences: Iterable[Sentence], rules: ScoringRules
    ) -> Iterator[core.runtime.WordScores]:
        return score_words(self._trained, sentences, rules, resolve_threads(self.n_threads))

    def _train(self, loop: Loop, precision: str = "float32") -> None:
        try:
            loop.run()
        finally:
            self._result = loop.best_model(precision) or self._result
        self._result = loop.with_fitted_mixing(self._trained)

    def _arguments(self, **overrides: object) -> Arguments:
        """Check every attribute, as a user may have set it, and return those that decide the model."""
        resolve_threads(self.n_threads)
        if not is_word(self.progress, "auto"):
            check_flag("progress", self.progress, or_else="'auto'")
        return Arguments.of(self, **overrides)

    @property
    def _trained(self) -> Trained:
        if self._result is None:
            raise NotTrainedError("this model is not trained: call fit, or LightRNN.load(path)")
        return self._result


def fit_at(
    open_site: OpenSite, model: LightRNN, train: Any, valid: Corpus | None, *, vocabulary: Words, **call: Any
) -> None:
    """`model.fit`, wherever `open_site` leaves the training text."""
    from lightkern.lightrnn._training.fitting import prepare_training

    n_threads = resolve_threads(model.n_threads)
    options = FitOptions(arguments=model._arguments(), n_threads=n_threads, progress=model.progress, **call)
    model._train(prepare_training(open_site, train, valid, vocabulary, options))


def _checked_state(state: State, trained: Trained) -> tuple[bytes, bytes]:
    """`state` as the runtime takes it."""
    if not isinstance(state, State) or state._owner != trained.identity:
        raise ValueError("state must come from this model's start_state or advance, with today's weights")
    return state._values, state._recent


def _state_after(prefix: Sentence | State, trained: Trained) -> tuple[bytes, bytes]:
    return _checked_state(prefix, trained) if isinstance(prefix, State) else trained.state_after(prefix)


def _is_like_a_path(text: str) -> bool:
    return text != "auto" and not text.isdecimal()


def trained_of(model: LightRNN) -> Trained:
    """What `model` has learned, for the commands and adapters that work with its words and text rules."""
    return model._trained
