"""The error of the kernel estimate falls as the number of features grows."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel

import lightkern as lk

x = load_digits().data[:500]
for n_components in (64, 512, 4096):
    feature_map = lk.RandomFourierFeatures(n_components, random_state=0)
    features = feature_map.fit_transform(x)
    error = features @ features.T - rbf_kernel(x, gamma=feature_map.gamma_)
    print(f"{n_components:5} features: mean absolute error {np.abs(error).mean():.4f}")
