"""Losses for a PyTorch training loop: HSIC, MMD, and StableNet's reweighting."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING

from lightkern import OnlineDecorrelator
from lightkern._checks import check_integer, import_extra, is_word
from lightkern.kernels._fourier.bandwidth import check_gamma

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch")

__all__ = ["hsic_loss", "mmd_loss", "reweighted_loss"]


def hsic_loss(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    n_components: int = 256,
    gamma: float | str | tuple[float | str, float | str] = "scale",
    random_state: int | None = 0,
) -> torch.Tensor:
    """Return the unbiased HSIC of paired samples: a differentiable penalty on their dependence.

    Its mean is zero when `a` and `b` are independent, at any batch size, so it can be slightly negative.
    Time and memory are linear in the batch, and all work is on the tensors' device.

    Parameters
    ----------
    a, b : Tensor, batch × …
        Four samples or more. Further axes are flattened into columns. Give several classes one-hot.
    n_components : int
        Fourier features for each side; even.
    gamma : float, "scale", or a pair of them
        The γ of the kernel exp(−γ‖x − y‖²). "scale" is one over the sum of the batch's column variances.
        Gradients flow through it, so a network gains nothing by shrinking its features.
    random_state : int or None
        A seed gives the same frequencies at every call. None draws new ones from PyTorch's generator.

    Examples
    --------
    >>> import torch
    >>> from lightkern.integrations.torch import hsic_loss
    >>> x = torch.linspace(-1, 1, 200, requires_grad=True)
    >>> loss = hsic_loss(x, x.detach() ** 2)
    >>> loss.backward()
    >>> bool(loss > 0.01), x.grad.shape
    (True, torch.Size([200]))
    """
    a, b = _as_rows(a, b, fewest=4)
    if len(a) != len(b):
        raise ValueError(f"a and b must be paired, but a has {len(a)} samples and b has {len(b)}")
    gammas = gamma if isinstance(gamma, tuple | list) else (gamma, gamma)
    if len(gammas) != 2:
        raise ValueError(f"gamma must be one value, or a pair for a and b, not {gamma!r}")
    generator, n = _generator(random_state), len(a)
    with _without_autocast(a.device):
        phi = _fourier_features(a, n_components, gammas[0], generator)
        psi = _fourier_features(b, n_components, gammas[1], generator)
        phi, psi = phi - phi.mean(dim=0), psi - psi.mean(dim=0)
        # The U-statistic of Song et al. (2012). With centred features, all that it needs of the two kernel
        # matrices is their inner product and their diagonals.
        inner_product = (phi.T @ psi).square().sum()
        diagonal_a, diagonal_b = phi.square().sum(dim=1), psi.square().sum(dim=1)
        same_row = n / (n - 2) * (diagonal_a * diagonal_b).sum()
        any_rows = diagonal_a.sum() * diagonal_b.sum() / ((n - 1) * (n - 2))
        return (inner_product - same_row + any_rows) / (n * (n - 3))


def mmd_loss(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    n_components: int = 256,
    gamma: float | str = "scale",
    random_state: int | None = 0,
) -> torch.Tensor:
    """Return the unbiased squared MMD of two samples: a differentiable penalty on their difference.

    Its mean is zero when both come from one distribution, so it can be slightly negative.
    Time and memory are linear in the batch, and all work is on the tensors' device.

    Parameters
    ----------
    a, b : Tensor, batch × …
        Two samples or more each, with the same further axes. The batches may differ in length.
    n_components, gamma, random_state
        As in `hsic_loss`. "scale" is measured on both batches together.

    Examples
    --------
    >>> import torch
    >>> from lightkern.integrations.torch import mmd_loss
    >>> x, shift = torch.linspace(-1, 1, 200), torch.tensor(0.5, requires_grad=True)
    >>> mmd_loss(x + shift, x).backward()
    >>> bool(shift.grad > 0)
    True
    """
    a, b = _as_rows(a, b, fewest=2)
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"a and b must have the same columns, but a has {a.shape[1]} and b has {b.shape[1]}")
    with _without_autocast(a.device):
        features = _fourier_features(torch.cat([a, b]), n_components, gamma, _generator(random_state))
        phi, psi = features[: len(a)], features[len(a) :]
        distance = (phi.mean(dim=0) - psi.mean(dim=0)).square().sum()
        sampling_noise = phi.var(dim=0).sum() / len(a) + psi.var(dim=0).sum() / len(b)
        return distance - sampling_noise


def reweighted_loss(
    losses: torch.Tensor, features: torch.Tensor, decorrelator: OnlineDecorrelator
) -> torch.Tensor:
    """Return the mean of per-sample losses, under weights that decorrelate the samples' features.

    The weights are constants: gradients flow through `losses` alone.

    Parameters
    ----------
    losses : Tensor, batch × …
        From a loss with ``reduction="none"``.
    features : Tensor, batch × …
        The inputs or a hidden layer, on any device. Further axes are flattened into columns.
    decorrelator : OnlineDecorrelator
        Pass the same one at every step, as it remembers earlier batches.

    Examples
    --------
    >>> import torch, lightkern as lk
    >>> from lightkern.integrations.torch import reweighted_loss
    >>> model, decorrelator = torch.nn.Linear(3, 1), lk.OnlineDecorrelator()
    >>> x, y = torch.randn(64, 3), torch.randn(64, 1)
    >>> reweighted_loss((model(x) - y) ** 2, x, decorrelator).backward()
    >>> model.weight.grad.shape
    torch.Size([1, 3])
    """
    if not (isinstance(losses, torch.Tensor) and isinstance(features, torch.Tensor)):
        raise TypeError(
            f"losses and features must be tensors, not {type(losses).__name__} and {type(features).__name__}"
        )
    if not isinstance(decorrelator, OnlineDecorrelator):
        raise TypeError(
            f"decorrelator must be a lightkern.OnlineDecorrelator(), not {type(decorrelator).__name__}"
        )
    if losses.ndim == 0:
        raise ValueError("losses is a single number; compute one for each sample, with reduction='none'")
    if features.ndim == 0 or len(features) != len(losses) or len(losses) == 0:
        raise ValueError(
            "losses and features need the same samples along their first axis, "
            f"but their shapes are {tuple(losses.shape)} and {tuple(features.shape)}"
        )
    if not losses.is_floating_point():
        raise ValueError(f"losses must be floating-point numbers, not {losses.dtype}")
    if features.is_complex():
        raise ValueError("features must be real numbers; pass torch.view_as_real(features)")
    weights = decorrelator.update(features.detach().cpu().double().reshape(len(features), -1).numpy())
    per_sample = losses.reshape(len(losses), -1).mean(dim=1)
    return (per_sample * per_sample.new_tensor(weights)).mean()


def _as_rows(a: torch.Tensor, b: torch.Tensor, fewest: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return both as matrices of one dtype. It is float32 at least, as the losses are small differences."""
    for name, tensor in (("a", a), ("b", b)):
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
        if tensor.is_complex():
            raise ValueError(f"{name} must hold real numbers; pass torch.view_as_real({name})")
        if tensor.ndim == 0 or len(tensor) < fewest or tensor.numel() == 0:
            raise ValueError(
                f"{name} needs at least {fewest} samples along its first axis, but its shape is "
                f"{tuple(tensor.shape)}; skip so short a batch, as DataLoader's drop_last=True does"
            )
    if a.device != b.device:
        raise ValueError(f"a is on {a.device} and b on {b.device}; move one with .to()")
    dtype = torch.float64 if torch.float64 in (a.dtype, b.dtype) else torch.float32
    return a.reshape(len(a), -1).to(dtype), b.reshape(len(b), -1).to(dtype)


def _generator(random_state: int | None) -> torch.Generator | None:
    if random_state is None:
        return None
    return torch.Generator().manual_seed(check_integer("random_state", random_state, 0))


def _without_autocast(device: torch.device) -> contextlib.AbstractContextManager[object]:
    is_available = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if is_available else contextlib.nullcontext()


def _fourier_features(
    rows: torch.Tensor, n_components: int, gamma: float | str, generator: torch.Generator | None
) -> torch.Tensor:
    if check_integer("n_components", n_components, 2) % 2:
        raise ValueError(f"n_components counts cosines and sines, so it must be even, not {n_components}")
    rows = rows - rows.mean(dim=0)  # small angles keep their digits
    if is_word(gamma, "scale"):
        # The result ignores units, so dividing by a constant changes nothing but keeps the squares in range.
        largest = rows.detach().abs().max()
        rows = rows / torch.where(largest > 0, largest, 1)
        variance = rows.square().mean(dim=0).sum()
        # A Python `if` would wait for the device.
        rows = rows * (2 / torch.where(variance > 0, variance, 1)).sqrt()
    else:
        rows = rows * math.sqrt(2 * check_gamma(gamma, "'scale'"))
    # A seed's frequencies are drawn on the CPU, so that they are the same for every device.
    source = rows.device if generator is None else generator.device
    shape = (rows.shape[1], n_components // 2)
    frequencies = torch.randn(shape, generator=generator, device=source, dtype=torch.float32)
    angles = rows @ frequencies.to(rows)
    return torch.cat([angles.cos(), angles.sin()], dim=1) * math.sqrt(2 / n_components)
