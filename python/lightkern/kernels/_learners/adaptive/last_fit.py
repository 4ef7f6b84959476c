"""The last fit: one Newton step on each network's amplitudes, from sums that stream over all the rows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lightkern._arrays import Doubles
from lightkern._native import core
from lightkern.kernels._learners.adaptive.losses import Loss
from lightkern.kernels._learners.adaptive.network import Network
from lightkern.kernels._learners.adaptive.sample import Sample

_MOST_FEATURES = 1024
_MOST_SUMS = 1 << 19  # for a network; many classes leave room for fewer features
_MOST_COORDINATES = 64
# As shares of the rows' total curvature. Below the last, the rounding of float32 products would show.
_PENALTIES = np.logspace(1, -5, 13)


class Refit(NamedTuple):
    networks: list[Network]  # fold after fold
    n_folds: int
    first_features: NDArray[np.int32]  # those of the first network's sums
    held_out_rows: NDArray[np.intp]  # of the sample, in order
    held_out_outputs: Doubles  # from networks that never saw the row


def newton_sums(
    network: Network,
    loss: Loss,
    positions: NDArray[np.float32],
    targets: Doubles,
    weights: Doubles,
    n_threads: int,
) -> Doubles:
    """Return [Hessian | −gradient] for each output's refitted amplitudes. Those of separate rows add up."""
    features = _refitted_features(network)
    one_output = network.with_amplitudes(network.amplitudes()[:1])  # the features need no more
    rows, no_shift = (
        one_output.native().features(one_output.parameters, positions, features),
        np.zeros(len(features)),
    )
    curvatures, steps = loss.newton_terms(network.outputs(positions, n_threads), targets)
    return np.stack(
        [
            core.learners.weighted_gram(rows, no_shift, step[:, None], weights * curvature, n_threads)
            for curvature, step in zip(curvatures.T, steps.T, strict=True)
        ]
    )


def refit(folds: list[list[Network]], sums: list[Doubles], sample: Sample, n_threads: int) -> Refit:
    """Take the step. `sums` has an entry for each network, fold after fold.

    The step is penalised by its length. It is first made without a network's held-out rows, which so
    choose the penalty, or no step at all.
    """
    penalties = _PENALTIES * float(sums[0][:, -1, -2].mean())
    networks, per_fold = [network for fold in folds for network in fold], len(folds[0])
    rows = sample.all_held_out(len(folds))
    trials = np.zeros((1 + len(penalties), len(rows), networks[0].n_outputs), np.float32)
    for index, (network, own_sums) in enumerate(zip(networks, sums, strict=True)):
        fold = index // per_fold
        outputs = _held_out_trials(network, own_sums, penalties, sample, sample.held_out(fold), n_threads)
        trials[:, fold :: len(folds)] += outputs / per_fold
    best = int(np.argmin([sample.total_loss(outputs, rows) for outputs in trials]))
    first_features = _refitted_features(networks[0])
    if best > 0:
        networks = [_stepped(*pair, penalties[best - 1]) for pair in zip(networks, sums, strict=True)]
    return Refit(networks, len(folds), first_features, rows, trials[best].astype(np.float64))


def _refitted_features(network: Network) -> NDArray[np.int32]:
    """The cosines and the coordinates with the largest amplitudes. The constant comes after them."""
    gates = np.r_[np.ones(network.n_cosines), network.parameters[network.places()["gates"]]]
    sizes = np.abs(gates * network.amplitudes()[:, :-1]).sum(axis=0)
    count = min(
        _MOST_FEATURES, network.n_cosines + _MOST_COORDINATES, math.isqrt(_MOST_SUMS // network.n_outputs)
    )
    return np.sort(np.argsort(-sizes, kind="stable")[:count]).astype(np.int32)


def _held_out_trials(
    network: Network,
    sums: Doubles,
    penalties: Doubles,
    sample: Sample,
    rows: NDArray[np.intp],
    n_threads: int,
) -> NDArray[np.float32]:
    """Return (no step, and each penalty) × rows × outputs."""
    positions = sample.positions[rows]
    own = newton_sums(
        network, sample.loss, positions, sample.targets[rows], sample.own_weights[rows], n_threads
    )
    amplitudes = np.tile(network.amplitudes(), (1 + len(penalties), 1, 1))
    places = np.r_[_refitted_features(network), -1]
    for output, others in enumerate(sums - own):
        eigenvalues, vectors = np.linalg.eigh(others[:, :-1])
        rotated = others[:, -1] @ vectors
        amplitudes[1:, output, places] += rotated / (np.abs(eigenvalues) + penalties[:, None]) @ vectors.T
    outputs = network.with_amplitudes(amplitudes.reshape(-1, amplitudes.shape[2])).outputs(
        positions, n_threads
    )
    return outputs.reshape(len(rows), len(amplitudes), network.n_outputs).swapaxes(0, 1)


def _stepped(network: Network, sums: Doubles, penalty: float) -> Network:
    hessians = sums[:, :, :-1] + penalty * np.eye(sums.shape[1])
    amplitudes = network.amplitudes().copy()
    amplitudes[:, np.r_[_refitted_features(network), -1]] += np.linalg.solve(hessians, sums[:, :, -1:])[
        :, :, 0
    ]
    return network.with_amplitudes(amplitudes)
