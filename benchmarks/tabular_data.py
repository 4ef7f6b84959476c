"""The tables that the benchmarks of features and learners share, standardised."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.preprocessing import StandardScaler, scale

from harness import data_path


def adult() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One-hot training rows and labels, then test rows and labels."""
    train, test = (
        pd.read_csv(data_path(f"adult/adult-{part}.csv"), header=None, skipinitialspace=True, comment="|")
        for part in ("train", "test")
    )
    x = pd.get_dummies(train.iloc[:, :-1])
    x_test = pd.get_dummies(test.iloc[:, :-1]).reindex(columns=x.columns, fill_value=False)
    x, x_test = np.ascontiguousarray(x, float), np.ascontiguousarray(x_test, float)
    y, y_test = (table.iloc[:, -1].str.startswith(">").to_numpy(bool) for table in (train, test))
    scaler = StandardScaler().fit(x)
    return scaler.transform(x), y, scaler.transform(x_test), y_test


def last_column_as_target(name: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(data_path(f"tables/{name}.tsv"), sep="\t")
    return scale(np.ascontiguousarray(pd.get_dummies(table.iloc[:, :-1]), float)), table.iloc[
        :, -1
    ].to_numpy()


def digits() -> tuple[np.ndarray, np.ndarray]:
    x, y = load_digits(return_X_y=True)
    return x / 16, y
