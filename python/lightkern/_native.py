"""Picks the extension module for this CPU."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from lightkern._resources import resolve_threads

__all__ = ["build_info", "core"]


def _instruction_set() -> str:
    # The probe exists only where an AVX2 module was built.
    has_avx2 = (
        importlib.util.find_spec("lightkern._cpu") and importlib.import_module("lightkern._cpu").has_avx2
    )
    usable = ["baseline", "avx2"] if has_avx2 else ["baseline"]
    chosen = os.environ.get("LIGHTKERN_ISA") or usable[-1]
    if chosen not in usable:
        raise ImportError(
            f"LIGHTKERN_ISA is {chosen!r}, but this CPU runs only {usable}; unset it or pick one"
        )
    return chosen


if TYPE_CHECKING:
    from lightkern import _core as core
else:
    core = importlib.import_module(f"lightkern._core_{_instruction_set()}")


def build_info() -> dict[str, str | int]:
    """Describe the running build: its version, instruction set, Eigen, compiler and default threads.

    >>> import lightkern as lk
    >>> lk.build_info()["isa"] in ("baseline", "avx2")
    True
    """
    return {
        "version": core.version,
        "isa": core.isa,
        "eigen": core.eigen,
        "compiler": core.compiler,
        "threads": resolve_threads(None),
    }
