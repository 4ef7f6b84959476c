"""Kernel ridge regression on batches that are never in memory together."""

from sklearn.datasets import make_friedman1

import lightkern as lk

ridge = lk.FourierRidge(512, alpha=[1e-4, 1e-2, 1.0], random_state=0)
for batch in range(10):
    ridge.partial_fit(*make_friedman1(10_000, noise=1, random_state=batch))

print(f"alpha {ridge.alpha_:g}, test R² {ridge.score(*make_friedman1(5000, noise=1, random_state=10)):.3f}")
