"""Weights that keep a model from leaning on a correlation that later flips."""

import importlib.util

import numpy as np
from sklearn.linear_model import LinearRegression

import lightkern as lk

rng = np.random.default_rng(0)


def environment(sign: int) -> tuple[np.ndarray, np.ndarray]:
    cause = rng.normal(size=2048)
    effect = np.tanh(3 * cause)
    echo = sign * effect + 0.6 * rng.normal(size=2048)
    return np.column_stack([cause, echo]), effect + 0.1 * rng.normal(size=2048)


(x, y), (x_test, y_test) = environment(+1), environment(-1)
for name, weights in (("unweighted", None), ("weighted", lk.decorrelation_weights(x))):
    model = LinearRegression().fit(x, y, sample_weight=weights)
    print(f"{name}: test R² {model.score(x_test, y_test):.2f}, coefficients {model.coef_.round(2)}")

if importlib.util.find_spec("torch"):
    import torch

    from lightkern.integrations.torch import reweighted_loss

    torch.manual_seed(0)
    layer, decorrelator = torch.nn.Linear(2, 1, dtype=torch.float64), lk.OnlineDecorrelator()
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.05)
    for _ in range(5):
        for inputs, targets in zip(torch.tensor(x).split(128), torch.tensor(y).split(128), strict=True):
            optimiser.zero_grad()
            reweighted_loss((layer(inputs)[:, 0] - targets) ** 2, inputs, decorrelator).backward()
            optimiser.step()
    print(f"weighted in mini-batches: coefficients {layer.weight.detach().numpy()[0].round(2)}")
