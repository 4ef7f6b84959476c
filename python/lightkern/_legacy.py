"""The private names in pickles of format 1, whose modules have since moved.

`pickle` imports each module that a pickle names. `OldModules` answers those imports, after every other
finder has failed. A public name gives today's object. A private class gives a stand-in that only holds
its attributes, which `_pickling.unpack` turns into today's part.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

from lightkern._pickling import stored_as


class _Old(NamedTuple):
    """A private class of format 1."""

    part: str
    arguments: str = ""  # the names of the values that its pickle passes by position
    is_tuple: bool = False


# Where the public names lived. Functions count too: a pickled SelectKBest names its score function.
_PUBLIC = {
    "cli._table": ["read_table"],
    "kernels._accumulators": ["HSICAccumulator", "MMDAccumulator"],
    "kernels._all_pairs": ["HSICMatrixResult", "hsic_matrix"],
    "kernels._conditional.api": ["conditional_independence_test"],
    "kernels._decorrelation": ["OnlineDecorrelator", "decorrelation_weights"],
    "kernels._features": ["RandomFourierFeatures"],
    "kernels._hsic": ["hsic", "hsic_test"],
    "kernels._hsic_scores": ["hsic_scores"],
    "kernels._mmd": ["mmd", "mmd_test"],
    "kernels._result": ["KernelTestResult"],
    "kernels._ridge": ["FourierRidge"],
    "kernels._svc": ["FourierSVC"],
    "lightrnn._evaluation": ["EvaluationResult"],
    "lightrnn._trained": ["State"],
}

_PRIVATE = {
    "kernels._chi_square": {"ChiSquareNull": _Old("chi-square null")},
    "kernels._conditional.settings": {"Settings": _Old("conditional options")},
    "kernels._conditional.table": {"TableTests": _Old("table tests")},
    "kernels._decorrelation": {
        "_Memory": _Old("decorrelator memory", "frequencies centre scale history", True)
    },
    "kernels._decorrelation_solver": {
        "History": _Old("decorrelator history", "n_rows moments plain_mean", True),
        "Settings": _Old("decorrelation options"),
    },
    "kernels._fitted_kernel": {
        "FittedKernel": _Old("fitted kernel"),
        "KernelOptions": _Old("kernel options"),
    },
    "kernels._frequencies": {"FourierBasis": _Old("basis")},
    "kernels._moments": {"FeatureSums": _Old("feature sums"), "Moments": _Old("moments")},
    "kernels._permutation": {"PermutationNull": _Old("permutation null")},
    "kernels._ridge_solution": {
        "Coefficients": _Old("ridge coefficients", "weights intercepts alpha", True),
        "RidgeSolution": _Old("ridge solution"),
    },
    "kernels._ridge_sums": {"RidgeSums": _Old("ridge sums")},
    "kernels._sample": {"Sample": _Old("sample")},
    "lightrnn._network": {"Network": _Old("network", "shape table weights"), "Shape": _Old("shape")},
    "lightrnn._tokenizers": {"Tokenizer": _Old("tokenizer")},
    "lightrnn._trained": {"Trained": _Old("trained", "network vocabulary tokenizer history")},
    "lightrnn._vocabulary": {"Vocabulary": _Old("vocabulary", "words")},
}


class OldModules:
    """A finder and loader, for the end of `sys.meta_path`. `public` returns the object of a public name."""

    def __init__(self, public: Callable[[str], object]) -> None:
        self._public = public

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package == "lightkern" and (inner in _PUBLIC or inner in _PRIVATE):
            return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc is slow to import
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        inner = module.__name__.removeprefix("lightkern.")
        for name in _PUBLIC.get(inner, ()):
            setattr(module, name, self._public(name))
        for name, old in _PRIVATE.get(inner, {}).items():
            setattr(module, name, stored_as(old.part, _stand_in(name, old)))


def _stand_in(name: str, old: _Old) -> type:
    if old.is_tuple:
        return namedtuple(name, old.arguments)

    def hold(self: object, *values: Any) -> None:
        vars(self).update(zip(old.arguments.split(), values, strict=True))

    return type(name, (), {"__init__": hold})
