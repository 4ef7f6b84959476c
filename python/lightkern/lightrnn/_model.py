"""The public LightRNN class: its arguments, training and files."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from lightkern._checks import check_flag, check_integer, is_word, resolve_threads
from lightkern.lightrnn._file_checks import blaming
from lightkern.lightrnn._internals import Internals
from lightkern.lightrnn._model_file import read_model, write_model
from lightkern.lightrnn._prediction import Prediction
from lightkern.lightrnn._recipe import Settings
from lightkern.lightrnn._scoring import Scoring
from lightkern.lightrnn._sources import Corpus, Reader
from lightkern.lightrnn._tokenizers import Tokenizer
from lightkern.lightrnn._trained import Trained
from lightkern.lightrnn._vocabulary import N_MARKS

if TYPE_CHECKING:
    from lightkern._text import FilePath


class LightRNN(Scoring, Prediction, Internals):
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
        self._arguments()

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, parameter in inspect.signature(LightRNN).parameters.items()
            if getattr(self, name) != parameter.default
        )
        return f"LightRNN({', '.join(changed)})"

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
        from lightkern.lightrnn._fitting import Run

        arguments = self._arguments()
        run = Run(arguments, max_steps, max_minutes, checkpoint, resume, self.n_threads, self.progress)
        run.from_scratch(train, valid, Reader(self._tokenizer(), encoding, errors), vocabulary, self._keep)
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
        from lightkern.lightrnn._fitting import Run

        start = self._trained
        arguments = self._arguments(epochs=epochs, learning_rate=learning_rate, reallocations=0)
        run = Run(arguments, max_steps, max_minutes, checkpoint, resume, self.n_threads, self.progress)
        run.from_model(train, valid, Reader(start.tokenizer, encoding, errors), start, self._keep)
        return self

    def save(self, path: FilePath, *, quantize: str | None = None) -> None:
        """Write the whole model to one safetensors file, atomically.

        `quantize="int8"` stores the weight matrices in a quarter of the space.

        >>> import tempfile, lightkern as lk
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     lk.LightRNN(8, epochs=1).fit(["a b"]).save(f"{folder}/model.lk", quantize="int8")
        """
        write_model(path, self._trained, self._arguments(), quantize)

    @classmethod
    def load(cls, path: FilePath, *, n_threads: int | None = None) -> Self:
        """Read a file that `save` wrote. It is checked whole, and nothing in it is executed.

        >>> import tempfile, lightkern as lk
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     lk.LightRNN(8, epochs=1).fit(["a b"]).save(f"{folder}/model.lk")
        ...     "a" in lk.LightRNN.load(f"{folder}/model.lk")
        True
        """
        resolve_threads(n_threads)
        trained, arguments = read_model(path)
        with blaming(path, "model"):
            model = cls(**arguments, n_threads=n_threads)
        model._keep(trained)
        return model

    def _keep(self, trained: Trained) -> None:
        self._result = trained

    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer, self.lowercase, self.split_sentences, self.keep_blank_lines)

    def _arguments(self, **overrides: Any) -> dict[str, Any]:
        """Check every argument, and return those that decide the model as JSON's own types."""
        resolve_threads(self.n_threads)
        if not is_word(self.progress, "auto"):
            check_flag("progress", self.progress, or_else="'auto'")
        training = {field.name: getattr(self, field.name) for field in dataclasses.fields(Settings)}
        text = dataclasses.asdict(self._tokenizer())
        text["tokenizer"] = text.pop("kind")
        text["min_count"], text["max_vocabulary"] = self.min_count, self.max_vocabulary
        if not is_word(self.min_count, "auto"):
            text["min_count"] = check_integer("min_count", self.min_count)
        if self.max_vocabulary is not None:
            text["max_vocabulary"] = check_integer("max_vocabulary", self.max_vocabulary, N_MARKS + 1)
        return dataclasses.asdict(Settings(**(training | overrides))) | text
