"""What a model has read of a sentence so far."""

from __future__ import annotations

from typing import Any

from lightkern._native import core
from lightkern._pickling import pack, public, unpack


@public
class State:
    """What a model remembers of a sentence so far. Its value never changes; it hashes and pickles.

    Only `LightRNN.start_state` and `LightRNN.advance` make one. Two states are equal if the network's
    are, as after any two unknown words, although a `Memory` tells those apart.

    >>> import lightkern as lk
    >>> isinstance(lk.LightRNN(8, epochs=1).fit(["a b"]).start_state(), lk.State)
    True
    """

    __slots__ = ("_forecast", "_owner", "_recent", "_values")

    def __init__(self, values: bytes, owner: int, recent: bytes = b"") -> None:
        self._values = values
        self._recent = recent  # the last few words, for a memory
        self._owner = owner
        # Made when a first word follows this state, and then shared by every other that does.
        self._forecast: core.runtime.Forecast | None = None

    def __getstate__(self) -> dict[str, Any]:
        return pack({"values": self._values, "owner": self._owner, "recent": self._recent})

    def __setstate__(self, state: dict[str, Any]) -> None:
        plain = unpack(state)
        self._values, self._owner, self._forecast = plain["values"], plain["owner"], None
        self._recent = plain.get("recent", b"")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and (self._values, self._owner) == (other._values, other._owner)

    def __hash__(self) -> int:
        return hash(self._values)
