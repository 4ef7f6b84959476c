"""StableNet's reweighting for a PyTorch training loop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lightkern._checks import import_extra
from lightkern.kernels._decorrelation import OnlineDecorrelator

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch")

__all__ = ["reweighted_loss"]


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
