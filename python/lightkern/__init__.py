"""Kernel methods without the n × n matrix, and language models without the V × H one.

>>> import lightkern as lk
>>> sorted(lk.build_info())
['compiler', 'eigen', 'isa', 'threads', 'version']
"""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from lightkern._native import build_info as build_info
    from lightkern.assignment import TableAssignment as TableAssignment
    from lightkern.assignment import assign_table as assign_table
    from lightkern.assignment import linear_sum_assignment as linear_sum_assignment
    from lightkern.kernels._features import RandomFourierFeatures as RandomFourierFeatures

# A name loads its module on first use, so scoring a sentence never waits for scikit-learn.
_MODULES = {
    "RandomFourierFeatures": "kernels._features",
    "TableAssignment": "assignment",
    "assign_table": "assignment",
    "linear_sum_assignment": "assignment",
    "build_info": "_native",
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
