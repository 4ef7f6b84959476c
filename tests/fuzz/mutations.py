"""Changes to bytes, JSON trees and arrays that know nothing of any one format."""

import copy
import re

import numpy as np

INTEGERS = [0, 1, -1, 2, 3, 16, 17, 255, 16_384, 16_385, 10**6, 2**31 - 1, 2**31, 10**12, 2**63 - 1, 2**64]
FLOATS = [0.0, -0.5, 0.5, 1.0, 1e-45, 1e6, -1e6, 1e30, 3e38, 1e308, np.inf, -np.inf, np.nan]
ODD_VALUES = [None, True, False, "", "auto", "1", "\ud800", "é" * 300, [], [1], [[]], {}, {"a": 1}, 10**400]
DTYPES = ["?", "i1", "u1", "i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def mutate_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # Headers and footers hold the structure, so the ends get most of the changes.
        depth = int(rng.random() ** 3 * len(data))
        start = rng.choice([depth, max(len(data) - 1 - depth, 0), rng.randint(0, len(data))])
        span = slice(start, start + rng.choice([1, 1, 2, 4, 8, 64]))
        old = bytes(data[span])
        same_length = [rng.randbytes(len(old)), bytes(len(old)), b"\xff" * len(old)]
        flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in old)
        data[span] = rng.choice([*same_length, flipped, flipped, b"", old * rng.choice([2, 100])])
    return bytes(data[: rng.randint(0, len(data))] if rng.random() < 0.1 else data)


def mutate_number(rng, data):
    """Replace one run of digits."""
    found = list(re.finditer(rb"\d+", data))
    if not found:
        return data
    match = rng.choice(found)
    return data[: match.start()] + str(rng.choice(INTEGERS)).encode() + data[match.end() :]


def mutate_tree(rng, tree):
    """Replace, remove or add one value, anywhere in nested dicts and lists."""
    places = list(_places(tree))
    if not places:
        return
    parent, key = rng.choice(places)
    old, chance = parent[key], rng.random()
    if chance < 0.1:
        del parent[key]
    elif chance < 0.15 and isinstance(parent, dict):
        parent[f"{key}s"] = copy.deepcopy(old)
    elif chance < 0.7 and type(old) in (bool, int, float):
        near = {bool: [not old], int: [old - 1, old + 1, 2 * old, *INTEGERS], float: FLOATS}
        parent[key] = rng.choice(near[type(old)])
    else:
        parent[key] = copy.deepcopy(rng.choice(rng.choice([ODD_VALUES, ODD_VALUES, INTEGERS, FLOATS])))


def _places(tree):
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from _places(tree[key])


def mutate_array(rng, array):
    """A copy with other values, another type or another shape."""
    flat, chance = array.flatten(), rng.random()
    with np.errstate(all="ignore"):
        if chance < 0.15:
            return array.astype(rng.choice(DTYPES))
        if chance < 0.35 or not array.size:
            rows = np.atleast_1d(array)
            hollow = [np.zeros(shape, array.dtype) for shape in [(), (0,), (0, 10**9), (10**9, 0)]]
            return rng.choice([flat, array.T, array[None], rows[1:], rows.repeat(2, axis=-1), *hollow])
        first, second = rng.randrange(flat.size), rng.randrange(flat.size)
        value = np.array(rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS[:-1])).astype(array.dtype)
        if chance < 0.5:
            flat[[first, second]] = flat[[second, first]]
        elif chance < 0.8:
            flat[first] = value
        else:
            flat = np.where(flat < 0, -1, 1).astype(array.dtype) * value
    return flat.reshape(array.shape)
