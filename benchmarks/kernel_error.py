"""The root-mean-square error of the kernel matrix at 512 features, for each sampling."""

import numpy as np
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

import lightkern as lk
from tabular_data import adult, digits, last_column_as_target

WIDTH, N_ROWS, SEEDS = 512, 300, range(10)
EXACT = {
    "gaussian": lambda x, gamma: rbf_kernel(x, gamma=gamma),
    "laplacian": lambda x, gamma: laplacian_kernel(x, gamma=gamma),
    "matern": lambda x, gamma: Matern((2 * gamma) ** -0.5, nu=1.5)(x),
}


def errors(x: np.ndarray, kernel: str) -> dict[str, float]:
    gamma = lk.RandomFourierFeatures(kernel=kernel, random_state=0).fit(x).gamma_
    samplings = ["auto", "iid", "sobol"] + ["orthogonal"] * (kernel != "laplacian")
    maps = {
        name: lk.RandomFourierFeatures(WIDTH, kernel=kernel, gamma=gamma, sampling=name) for name in samplings
    }
    if kernel == "gaussian":
        maps["RBFSampler"] = RBFSampler(n_components=WIDTH, gamma=gamma)
    truth, found = EXACT[kernel](x, gamma), {}
    for name, feature_map in maps.items():
        draws = (feature_map.set_params(random_state=seed).fit_transform(x) for seed in SEEDS)
        found[name] = np.sqrt(np.mean([np.mean((z @ z.T - truth) ** 2) for z in draws]))
    return found


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    tables = {
        "Adult": adult()[0],
        "covertype": last_column_as_target("covtype-10k")[0],
        "digits": digits()[0],
        "normal": rng.normal(size=(N_ROWS, 2)),
    }
    for title, table in tables.items():
        rows = rng.choice(table, N_ROWS, replace=False)
        for kernel in EXACT:
            cells = ", ".join(f"{name} {error:.4f}" for name, error in errors(rows, kernel).items())
            print(f"{title} ({table.shape[1]} columns), {kernel}: {cells}", flush=True)
