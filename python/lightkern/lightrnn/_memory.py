"""The public Memory class."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING, Any, Protocol, Self

from lightkern._checks import check_flag, check_integer
from lightkern._native import core
from lightkern._pickling import pack, public, unpack
from lightkern._text import check_path, read_line_batches
from lightkern._writing import replacing
from lightkern.lightrnn._files.storage import read_whole
from lightkern.lightrnn._text.tokenizers import Sentence, check_sentence, is_collection, python_items
from lightkern.lightrnn._trained_model import Trained

if TYPE_CHECKING:
    from lightkern._text import FilePath


class _Model(Protocol):
    """A LightRNN, whose module imports this one."""

    @property
    def _trained(self) -> Trained: ...


@public
class Memory:
    """The recent words and phrases of a person or a document, new words included.

    Give it as `memory=` to a model's `predict_next`, `score` and their kin, which mix it with the
    network and never change it. Recent words count most.

    Parameters
    ----------
    model : LightRNN
        A trained model. The memory goes on working after that model is fine-tuned.
    max_words : int
        The most words and end marks that it holds. When it is full, the oldest quarter go.

    Examples
    --------
    >>> import lightkern as lk
    >>> model = lk.LightRNN(16).fit(["please call me soon"] * 200)
    >>> memory = lk.Memory(model)
    >>> memory.learn("please call Zoryana")
    >>> [word for word, _ in model.predict_next("call", starts_with="Z", memory=memory)]
    ['Zoryana']
    """

    def __init__(self, model: _Model, *, max_words: int = core.runtime.DEFAULT_MEMORY_WORDS) -> None:
        self._trained = _trained_of(model)
        max_words = check_integer("max_words", max_words, 1, core.runtime.MOST_MEMORY_WORDS)
        self._native = core.runtime.Memory(self._trained.native, max_words)

    def __repr__(self) -> str:
        return f"<Memory of {len(self):,} words, and at most {self._native.max_words:,}>"

    def __len__(self) -> int:
        """How many words and end marks it holds."""
        return len(self._native)

    def __contains__(self, word: object) -> bool:
        """Whether it holds `word`."""
        return isinstance(word, str) and self._native.has(word)

    def __copy__(self) -> Self:
        return self._of(self._trained, self._native.copy())

    def __deepcopy__(self, _: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        return pack({"model": self._trained.to_plain(), "file": self._native.to_bytes()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        plain = unpack(state)
        self._trained = Trained.from_plain(plain["model"])
        self._native = core.runtime.Memory.from_bytes(self._trained.native, plain["file"], "the pickle")

    def learn(self, text: str | os.PathLike[str] | Iterable[Sentence], *, eos: bool = True) -> None:
        """Add some text.

        Parameters
        ----------
        text : str, Path or iterable
            A string or a file with a sentence a line; or sentences, each a string or a list of tokens.
        eos : bool
            Whether the last sentence has ended. If not, the next call goes on with it, so a keyboard
            can learn each word as it is typed.

        Examples
        --------
        >>> import lightkern as lk
        >>> memory = lk.Memory(lk.LightRNN(8, epochs=1).fit(["a b"]))
        >>> memory.learn("see you", eos=False)
        >>> memory.learn("soon")
        >>> len(memory), "soon" in memory
        (4, True)
        """
        eos = check_flag("eos", eos)
        for position, sentence in enumerate(_sentences_in(text)):
            if position > 0:
                self._native.learn("", True)
            self._native.learn(sentence, False)
        self._native.learn("", eos)

    def word_counts(self, *, only_new: bool = False) -> dict[str, int]:
        """Each word that it holds and how often, the commonest first, and the earliest first among equals.

        With `only_new`, just the words that the model's vocabulary lacks: a user's own dictionary.

        Examples
        --------
        >>> import lightkern as lk
        >>> memory = lk.Memory(lk.LightRNN(8, epochs=1).fit(["call me"]))
        >>> memory.learn("call Zoryana , Zoryana")
        >>> memory.word_counts(), memory.word_counts(only_new=True)
        ({'Zoryana': 2, 'call': 1, ',': 1}, {'Zoryana': 2, ',': 1})
        """
        counts = self._native.word_counts(check_flag("only_new", only_new))
        return dict(sorted(counts, key=lambda pair: -pair[1]))

    def forget(self, word: str) -> int:
        """Remove a word, as if it had been left out of all that was learned.

        It goes in any letter case, and so does any word that holds it beside punctuation: "Ann" takes
        "ann," and "Ann's" along, but not "Anna". Where the tokenizer sees several words, as in "New York",
        each goes wherever it stands, and the punctuation between them stays. A word of the model's own
        vocabulary can still be suggested, by the network.

        Returns
        -------
        int
            How many of the memory's words went.

        Examples
        --------
        >>> import lightkern as lk
        >>> memory = lk.Memory(lk.LightRNN(8, epochs=1).fit(["a b"]))
        >>> memory.learn("my password is hunter2")
        >>> memory.forget("hunter2"), "hunter2" in memory
        (1, False)
        """
        if not isinstance(word, str):
            raise TypeError(f"word must be a string, not {word!r:.80}")
        return self._native.forget(word)

    def clear(self) -> None:
        """Forget everything.

        Examples
        --------
        >>> import lightkern as lk
        >>> memory = lk.Memory(lk.LightRNN(8, epochs=1).fit(["a b"]))
        >>> memory.learn("a b")
        >>> memory.clear()
        >>> len(memory)
        0
        """
        self._native.clear()

    def save(self, path: FilePath) -> None:
        """Write the memory to one file, atomically. The file holds the learned text, and not the model.

        Examples
        --------
        >>> import tempfile, lightkern as lk
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     lk.Memory(lk.LightRNN(8, epochs=1).fit(["a b"])).save(f"{folder}/me.memory")
        """
        with replacing(path) as file:
            file.write(self._native.to_bytes())

    @classmethod
    def load(cls, path: FilePath, model: _Model) -> Self:
        """Read a file that `save` wrote, for any model with the same `tokenizer` and `lowercase`.

        Examples
        --------
        >>> import tempfile, lightkern as lk
        >>> model = lk.LightRNN(8, epochs=1).fit(["a b"])
        >>> memory = lk.Memory(model)
        >>> memory.learn("a Zoryana")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     memory.save(f"{folder}/me.memory")
        ...     "Zoryana" in lk.Memory.load(f"{folder}/me.memory", model)
        True
        """
        name, trained = check_path(path), _trained_of(model)
        return cls._of(
            trained, core.runtime.Memory.from_bytes(trained.native, read_whole(name, "memory"), name)
        )

    @classmethod
    def _of(cls, trained: Trained, native: core.runtime.Memory) -> Self:
        memory = cls.__new__(cls)
        memory._trained, memory._native = trained, native
        return memory


def native_memory(
    memory: Memory | None, trained: Trained, *, adapt: bool = False
) -> core.runtime.Memory | None:
    """What the runtime takes for a call's `memory=` and `adapt=`. To adapt, it gets a memory of its own."""
    if memory is None:
        return core.runtime.Memory(trained.native, core.runtime.DEFAULT_MEMORY_WORDS) if adapt else None
    if not isinstance(memory, Memory):
        raise TypeError(f"memory must be a Memory or None, not {memory!r:.80}")
    if memory._trained is not trained:
        if not memory._native.suits(trained.native):
            raise ValueError(
                "this memory was made for another model; save it, and use Memory.load(path, model)"
            )
        memory._trained = trained  # so that the next call need not compare them
    return memory._native.copy() if adapt else memory._native


def _trained_of(model: _Model) -> Trained:
    if not hasattr(type(model), "_trained"):
        raise TypeError(f"model must be a trained LightRNN, not {model!r:.80}")
    return model._trained


def _sentences_in(text: str | os.PathLike[str] | Iterable[Sentence]) -> Iterable[str | list[str]]:
    if isinstance(text, str):
        return text.replace("\r", "\n").split("\n")
    if isinstance(text, os.PathLike):
        return itertools.chain.from_iterable(read_line_batches(text))
    if not is_collection(text) or hasattr(text, "columns"):
        raise TypeError(f"text must be a string, a Path, or a list or column of sentences, not {text!r:.80}")
    sentences = map(check_sentence, python_items(text))
    # What is in memory already is checked whole, so that a wrong item leaves nothing half learned.
    return list(sentences) if isinstance(text, Sized) else sentences
