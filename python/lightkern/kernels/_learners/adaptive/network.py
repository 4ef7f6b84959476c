"""A sum of cosines of sparse frequencies, on coordinates that tables give, and how a first one is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._native import core
from lightkern._pickling import part

if TYPE_CHECKING:
    from lightkern._core.learners import NetworkShape

_TERM_COUNTS = (1, 2, 4, 8, 16)  # each for an equal share of the cosines
_FREQUENCY_SPREAD = 0.7  # of a cosine's scale, in its logarithm


@part("cosine network")
class Network(NamedTuple):
    """cosine_network.hpp gives the meaning of the fields."""

    column_sizes: NDArray[np.int32]
    coordinate_columns: NDArray[np.int32]
    term_starts: NDArray[np.int32]
    term_coordinates: NDArray[np.int32]
    n_outputs: int
    parameters: NDArray[np.float32]

    @property
    def n_cosines(self) -> int:
        return len(self.term_starts) - 1

    def native(self) -> NetworkShape:
        return core.learners.NetworkShape(
            self.column_sizes,
            self.coordinate_columns,
            self.term_starts,
            self.term_coordinates,
            self.n_outputs,
        )

    def outputs(self, positions: NDArray[np.float32], n_threads: int) -> NDArray[np.float32]:
        return self.native().outputs(self.parameters, positions, n_threads)

    def places(self) -> dict[str, slice]:
        """Where each kind of parameter lies."""
        n_coordinates = len(self.coordinate_columns)
        sizes = {
            "tables": int(self.column_sizes[self.coordinate_columns].sum()),
            "gates": n_coordinates,
            "frequencies": len(self.term_coordinates),
            "phases": self.n_cosines,
            "amplitudes": self.n_outputs * (self.n_cosines + n_coordinates + 1),
        }
        ends = np.cumsum(list(sizes.values())).tolist()
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    def amplitudes(self) -> NDArray[np.float32]:
        """A view of the outputs × [cosines | coordinates | 1] amplitudes."""
        return self.parameters[self.places()["amplitudes"]].reshape(self.n_outputs, -1)

    def with_amplitudes(self, amplitudes: NDArray[np.float32]) -> Network:
        """The same features, with any number of other outputs."""
        others = self.parameters[: self.places()["amplitudes"].start]
        return self._replace(
            n_outputs=len(amplitudes), parameters=np.concatenate([others, amplitudes.ravel()])
        )


class Coordinates(NamedTuple):
    """The tables that a network starts from, one after another."""

    column_sizes: NDArray[np.int32]
    columns: NDArray[np.int32]
    tables: NDArray[np.float32]


def draw_network(
    coordinates: Coordinates,
    credits: NDArray[np.float64],
    n_cosines: int,
    typical_frequency: float,
    intercepts: NDArray[np.float64],
    rng: np.random.Generator,
) -> Network:
    """Draw cosines that favour the columns with most credit. All outputs start at their intercepts."""
    columns = coordinates.columns
    n_coordinates = len(columns)
    chances = credits[columns] / np.bincount(columns)[columns]
    n_terms = np.minimum(np.sort(np.resize(_TERM_COUNTS, n_cosines)), n_coordinates)
    # The first to arrive in a race of exponential times are a weighted draw without replacement.
    arrivals = np.argsort(rng.exponential(size=(n_cosines, n_coordinates)) / chances, axis=1)[
        :, : n_terms[-1]
    ]
    is_term = np.arange(n_terms[-1]) < n_terms[:, None]
    terms = np.sort(np.where(is_term, arrivals, n_coordinates), axis=1)[is_term]

    scales = typical_frequency * rng.lognormal(0, _FREQUENCY_SPREAD, n_cosines) / np.sqrt(n_terms)
    frequencies = np.repeat(scales, n_terms) * rng.normal(size=len(terms))
    gates = np.sqrt(credits / credits.max())[columns]
    amplitudes = np.zeros((len(intercepts), n_cosines + n_coordinates + 1))
    amplitudes[:, -1] = intercepts
    parameters = [coordinates.tables, gates, frequencies, rng.uniform(size=n_cosines), amplitudes.ravel()]
    return Network(
        coordinates.column_sizes,
        columns,
        np.cumsum([0, *n_terms]).astype(np.int32),
        terms.astype(np.int32),
        len(intercepts),
        np.concatenate(parameters, dtype=np.float32),
    )


def constant_network(column_sizes: list[int], intercepts: NDArray[np.float64]) -> Network:
    none = np.zeros(0, np.int32)
    sizes, parameters = np.array(column_sizes, np.int32), intercepts.astype(np.float32)
    return Network(sizes, none, np.zeros(1, np.int32), none, len(intercepts), parameters)


def mean_outputs(
    networks: list[Network], positions: NDArray[np.float32], n_threads: int
) -> NDArray[np.float64]:
    total = np.zeros((len(positions), networks[0].n_outputs))
    for network in networks:
        total += network.outputs(positions, n_threads)
    return total / len(networks)
