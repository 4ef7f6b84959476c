"""Perplexity, and what `LightRNN.evaluate` returns."""

import math
from dataclasses import dataclass, field

import numpy as np

from lightkern._pickling import public

_LARGEST_LOSS = 700  # exp of much more overflows


def perplexity_or_infinity(mean_loss: float) -> float:
    """The perplexity for a mean loss in natural logs."""
    with np.errstate(over="ignore"):
        return float(np.exp(mean_loss))


def finite_perplexity(mean_loss: float) -> float:
    """The perplexity for a history, which is stored as JSON and so cannot hold infinity."""
    return math.exp(min(mean_loss, _LARGEST_LOSS))


@public
@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    """A model's perplexity on a corpus. `n_tokens` counts one end mark a line.

    Perplexity counts each unknown word as `<unk>`. `bits_per_word` also charges for its letters, so it
    compares models with different vocabularies; it is the mean over `n_tokens`.

    >>> import lightkern as lk
    >>> result = lk.LightRNN(8, epochs=1).fit(["a b"]).evaluate(["a c", "b"])
    >>> isinstance(result, lk.EvaluationResult), result.n_tokens, result.n_unknown
    (True, 5, 1)
    """

    perplexity: float
    perplexity_excluding_unknown: float
    n_tokens: int
    n_unknown: int
    bits_per_word: float = field(default=math.nan, compare=False)  # the first release's results lack it


def mean_unknown_loss(result: EvaluationResult) -> float:
    """What an unknown word cost on average, in natural logs. 0 if there was none."""
    loss = result.n_tokens * math.log(result.perplexity)
    loss_of_known = (result.n_tokens - result.n_unknown) * math.log(result.perplexity_excluding_unknown)
    return (loss - loss_of_known) / result.n_unknown if result.n_unknown else 0.0
