"""The conditional independence test, for causal-learn's searches."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections.abc import Iterable
from typing import Any

from lightkern._checks import import_extra
from lightkern._pickling import pack, plain_state
from lightkern.kernels._conditional.table_tests import TableTests

__all__ = ["register"]

_REGISTRATIONS = itertools.count(1)


def register(**options: Any) -> str:
    """Register the test with causal-learn, and return the name to give `pc` or `fci`.

    `options` are those of `lightkern.conditional_independence_test`, such as `strata`. Its
    `method` is "auto" here: RCoT, with a second look for links that cancel. Each call returns a new
    name, so tests with different options can be used side by side.

    >>> import numpy as np
    >>> from causallearn.search.ConstraintBased.PC import pc
    >>> from lightkern.integrations import causallearn
    >>> cause, e, f = np.random.default_rng(0).normal(size=(3, 500))
    >>> data = np.column_stack([cause, cause**2 + e, cause**2 + f])
    >>> pc(data, 0.01, causallearn.register(), show_progress=False).G.graph != 0
    array([[False,  True,  True],
           [ True, False, False],
           [ True, False, False]])
    """
    TableTests.check_options(**options)
    name = f"lightkern-{next(_REGISTRATIONS)}"
    _library().register_ci_test(name, type("KernelTest", (_test_class(),), {"options": options}))
    return name


def _library() -> Any:
    return import_extra("causallearn.utils.cit", "causal")


def __getattr__(name: str) -> type:
    """Give pickle the test's class, which cannot exist until causal-learn has been imported."""
    if name != "KernelTest":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _test_class()


def _blank_test() -> object:
    """Pickles of format 1 call this, by name."""
    return object.__new__(_test_class())


@functools.cache
def _test_class() -> type:
    @plain_state
    class KernelTest(_library().CIT_Base):  # type: ignore[misc]
        options: dict[str, Any]

        def __init__(self, data: Any, cache_path: str | None = None, **options: Any) -> None:
            if cache_path is not None:
                warnings.warn(
                    "cache_path is ignored: causal-learn's cache can mistake one data set for another",
                    stacklevel=2,
                )
            super().__init__(data)
            self.method = "lightkern"
            self._tests = TableTests(data, **{**self.options, **options})

        def __call__(self, x: int, y: int, condition_set: Iterable[int] | None = None) -> float:
            return self._tests.run(x, y, () if condition_set is None else condition_set).pvalue

        def __reduce__(self) -> tuple[object, ...]:
            # A search's result holds its test. The subclass that `register` made has no name to go by.
            return object.__new__, (KernelTest,), pack(vars(self))

    KernelTest.__qualname__ = KernelTest.__name__
    return KernelTest
