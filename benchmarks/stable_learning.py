"""Test error with and without StableNet's weights, where a spurious correlation flips."""

import numpy as np
import torch
from sklearn.linear_model import LinearRegression

import lightkern as lk
from lightkern.integrations.torch import reweighted_loss

N_ROWS, BATCH, EPOCHS, SEEDS = 2048, 128, 10, range(10)
Data = tuple[np.ndarray, np.ndarray]


def environment(correlation: float, rng: np.random.Generator) -> Data:
    """Three causes, and a last column that only echoes the first one's effect."""
    causes = rng.normal(size=(N_ROWS, 3))
    effect = np.tanh(3 * causes[:, 0])
    echo = correlation * effect / effect.std() + np.sqrt(1 - correlation**2) * rng.normal(size=N_ROWS)
    y = 2 * effect + 0.5 * causes[:, 1] - 0.5 * causes[:, 2] + 0.3 * rng.normal(size=N_ROWS)
    return np.column_stack([causes, echo]), y


def linear_error(train: Data, test: Data, seed: int, weighted: bool) -> float:
    weights = lk.decorrelation_weights(train[0], random_state=seed) if weighted else None
    return np.mean((LinearRegression().fit(*train, weights).predict(test[0]) - test[1]) ** 2)


def network_error(train: Data, test: Data, seed: int, weighted: bool) -> float:
    torch.manual_seed(seed)
    x, y, x_test, y_test = (torch.tensor(array, dtype=torch.float32) for array in (*train, *test))
    network = torch.nn.Sequential(
        torch.nn.Linear(4, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1), torch.nn.Flatten(0)
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    decorrelator = lk.OnlineDecorrelator(random_state=seed, n_threads=1)
    for _ in range(EPOCHS):
        for rows in torch.randperm(N_ROWS).split(BATCH):
            losses = (network(x[rows]) - y[rows]) ** 2
            optimiser.zero_grad()
            (reweighted_loss(losses, x[rows], decorrelator) if weighted else losses.mean()).backward()
            optimiser.step()
    return ((network(x_test) - y_test) ** 2).mean().item()


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name, error in (("linear model", linear_error), ("network", network_error)):
        results = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            train, test = environment(0.8, rng), environment(-0.8, rng)
            results.append([error(train, test, seed, weighted) for weighted in (False, True)])
        plain, stable = np.transpose(results)
        print(
            f"{name}: mean squared error {plain.mean():.2f} ± {plain.std(ddof=1):.2f} unweighted, "
            f"{stable.mean():.2f} ± {stable.std(ddof=1):.2f} weighted; "
            f"lower for {np.sum(stable < plain)} of {len(plain)} seeds"
        )
