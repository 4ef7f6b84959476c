"""What `LightRNN.evaluate` returns."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    """A model's perplexity on a corpus. `n_tokens` counts one end mark a line.

    >>> import lightkern as lk
    >>> result = lk.LightRNN(8, epochs=1).fit(["a b"]).evaluate(["a c", "b"])
    >>> isinstance(result, lk.EvaluationResult), result.n_tokens, result.n_unknown
    (True, 5, 1)
    """

    perplexity: float
    perplexity_excluding_unknown: float
    n_tokens: int
    n_unknown: int
