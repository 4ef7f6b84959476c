"""Kernel methods without the n × n matrix, and language models without the V × H one.

>>> import lightkern as lk
>>> sorted(lk.build_info())
['compiler', 'eigen', 'isa', 'threads', 'version']
"""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from lightkern._assignment import TableAssignment as TableAssignment
    from lightkern._assignment import assign_table as assign_table
    from lightkern._assignment import linear_sum_assignment as linear_sum_assignment
    from lightkern._native import build_info as build_info
    from lightkern.cli._table import read_table as read_table
    from lightkern.kernels._accumulators import HSICAccumulator as HSICAccumulator
    from lightkern.kernels._accumulators import MMDAccumulator as MMDAccumulator
    from lightkern.kernels._all_pairs import HSICMatrixResult as HSICMatrixResult
    from lightkern.kernels._all_pairs import hsic_matrix as hsic_matrix
    from lightkern.kernels._conditional.api import (
        conditional_independence_test as conditional_independence_test,
    )
    from lightkern.kernels._decorrelation import OnlineDecorrelator as OnlineDecorrelator
    from lightkern.kernels._decorrelation import decorrelation_weights as decorrelation_weights
    from lightkern.kernels._features import RandomFourierFeatures as RandomFourierFeatures
    from lightkern.kernels._hsic import hsic as hsic
    from lightkern.kernels._hsic import hsic_test as hsic_test
    from lightkern.kernels._hsic_scores import hsic_scores as hsic_scores
    from lightkern.kernels._mmd import mmd as mmd
    from lightkern.kernels._mmd import mmd_test as mmd_test
    from lightkern.kernels._result import KernelTestResult as KernelTestResult
    from lightkern.kernels._ridge import FourierRidge as FourierRidge
    from lightkern.kernels._svc import FourierSVC as FourierSVC
    from lightkern.lightrnn._evaluation import EvaluationResult as EvaluationResult
    from lightkern.lightrnn._model import LightRNN as LightRNN
    from lightkern.lightrnn._trained import State as State

# A name loads its module on first use, so scoring a sentence never waits for scikit-learn.
_MODULES = {
    "EvaluationResult": "lightrnn._evaluation",
    "LightRNN": "lightrnn._model",
    "State": "lightrnn._trained",
    "RandomFourierFeatures": "kernels._features",
    "TableAssignment": "_assignment",
    "assign_table": "_assignment",
    "linear_sum_assignment": "_assignment",
    "read_table": "cli._table",
    "FourierRidge": "kernels._ridge",
    "FourierSVC": "kernels._svc",
    "OnlineDecorrelator": "kernels._decorrelation",
    "decorrelation_weights": "kernels._decorrelation",
    "build_info": "_native",
    "conditional_independence_test": "kernels._conditional.api",
    "HSICAccumulator": "kernels._accumulators",
    "HSICMatrixResult": "kernels._all_pairs",
    "KernelTestResult": "kernels._result",
    "MMDAccumulator": "kernels._accumulators",
    "hsic": "kernels._hsic",
    "hsic_matrix": "kernels._all_pairs",
    "hsic_scores": "kernels._hsic_scores",
    "hsic_test": "kernels._hsic",
    "mmd": "kernels._mmd",
    "mmd_test": "kernels._mmd",
}

__all__ = sorted(_MODULES)


def __dir__() -> list[str]:
    return __all__


if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return _importlib.import_module("lightkern._native").core.version
        if name not in _MODULES:
            raise AttributeError(f"module 'lightkern' has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(f"lightkern.{_MODULES[name]}"), name)
        return globals()[name]
