"""Kernel methods without the n × n matrix, and language models without the V × H one.

>>> import lightkern as lk
>>> sorted(lk.build_info())
['compiler', 'eigen', 'isa', 'threads', 'version']
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

from lightkern._legacy import OldModules as _OldModules

if _typing.TYPE_CHECKING:
    from lightkern._assignment import TableAssignment as TableAssignment
    from lightkern._assignment import assign_table as assign_table
    from lightkern._assignment import linear_sum_assignment as linear_sum_assignment
    from lightkern._assignment import linear_sum_assignment_batch as linear_sum_assignment_batch
    from lightkern._native import build_info as build_info
    from lightkern._tables.table import read_table as read_table
    from lightkern.kernels._conditional.api import (
        conditional_independence_test as conditional_independence_test,
    )
    from lightkern.kernels._drift.compare import compare as compare
    from lightkern.kernels._drift.report import DriftReport as DriftReport
    from lightkern.kernels._drift.stream.monitor import DriftMonitor as DriftMonitor
    from lightkern.kernels._drift.stream.monitor import DriftStatus as DriftStatus
    from lightkern.kernels._learners.adaptive.estimators import FourierClassifier as FourierClassifier
    from lightkern.kernels._learners.adaptive.estimators import FourierRegressor as FourierRegressor
    from lightkern.kernels._learners.decorrelation import OnlineDecorrelator as OnlineDecorrelator
    from lightkern.kernels._learners.decorrelation import decorrelation_weights as decorrelation_weights
    from lightkern.kernels._learners.ridge import FourierRidge as FourierRidge
    from lightkern.kernels._learners.svc import FourierSVC as FourierSVC
    from lightkern.kernels._learners.transformer import RandomFourierFeatures as RandomFourierFeatures
    from lightkern.kernels._nulls.result import KernelTestResult as KernelTestResult
    from lightkern.kernels._statistics.accumulators import HSICAccumulator as HSICAccumulator
    from lightkern.kernels._statistics.accumulators import MMDAccumulator as MMDAccumulator
    from lightkern.kernels._statistics.all_pairs import HSICMatrixResult as HSICMatrixResult
    from lightkern.kernels._statistics.all_pairs import hsic_matrix as hsic_matrix
    from lightkern.kernels._statistics.hsic import hsic as hsic
    from lightkern.kernels._statistics.hsic import hsic_test as hsic_test
    from lightkern.kernels._statistics.mmd import mmd as mmd
    from lightkern.kernels._statistics.mmd import mmd_test as mmd_test
    from lightkern.kernels._statistics.scores import hsic_classif as hsic_classif
    from lightkern.kernels._statistics.scores import hsic_regression as hsic_regression
    from lightkern.kernels._statistics.scores import hsic_scores as hsic_scores
    from lightkern.lightrnn._documents import DocumentScores as DocumentScores
    from lightkern.lightrnn._memory import Memory as Memory
    from lightkern.lightrnn._model import LightRNN as LightRNN
    from lightkern.lightrnn._perplexity import EvaluationResult as EvaluationResult
    from lightkern.lightrnn._state import State as State

# A name loads its module on first use, so scoring a sentence never waits for scikit-learn.
_MODULES = {
    "DocumentScores": "lightrnn._documents",
    "EvaluationResult": "lightrnn._perplexity",
    "LightRNN": "lightrnn._model",
    "Memory": "lightrnn._memory",
    "State": "lightrnn._state",
    "RandomFourierFeatures": "kernels._learners.transformer",
    "TableAssignment": "_assignment",
    "assign_table": "_assignment",
    "linear_sum_assignment": "_assignment",
    "linear_sum_assignment_batch": "_assignment",
    "read_table": "_tables.table",
    "FourierClassifier": "kernels._learners.adaptive.estimators",
    "FourierRegressor": "kernels._learners.adaptive.estimators",
    "FourierRidge": "kernels._learners.ridge",
    "FourierSVC": "kernels._learners.svc",
    "OnlineDecorrelator": "kernels._learners.decorrelation",
    "decorrelation_weights": "kernels._learners.decorrelation",
    "build_info": "_native",
    "conditional_independence_test": "kernels._conditional.api",
    "compare": "kernels._drift.compare",
    "DriftMonitor": "kernels._drift.stream.monitor",
    "DriftStatus": "kernels._drift.stream.monitor",
    "DriftReport": "kernels._drift.report",
    "HSICAccumulator": "kernels._statistics.accumulators",
    "HSICMatrixResult": "kernels._statistics.all_pairs",
    "KernelTestResult": "kernels._nulls.result",
    "MMDAccumulator": "kernels._statistics.accumulators",
    "hsic": "kernels._statistics.hsic",
    "hsic_classif": "kernels._statistics.scores",
    "hsic_matrix": "kernels._statistics.all_pairs",
    "hsic_regression": "kernels._statistics.scores",
    "hsic_scores": "kernels._statistics.scores",
    "hsic_test": "kernels._statistics.hsic",
    "mmd": "kernels._statistics.mmd",
    "mmd_test": "kernels._statistics.mmd",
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
        found = getattr(_importlib.import_module(f"lightkern.{_MODULES[name]}"), name)
        found.__module__ = "lightkern"  # what a pickle names, as that of a SelectKBest names its function
        globals()[name] = found
        return found

    _sys.meta_path.append(_OldModules(__getattr__))
