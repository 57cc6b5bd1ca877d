"""The one way that kernels are compiled, and the notice that a first fit prints."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Where kernels may take their callees and constants from, besides their own file.
_KERNEL_SOURCES = ("compiling.py", "engine/*.py", "families/*.py", "random/*.py")
_PATHS = sorted(path for files in _KERNEL_SOURCES for path in Path(__file__).parent.glob(files))
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _PATHS))).hexdigest()[:12]


def _keyed(function: Function) -> Function:
    """Numba names a cache file after its function, and checks only that function's own source."""
    function.__qualname__ = f"{function.__name__}_{_DIGEST}"
    return function


def _compiler(**options: Any) -> Callable[[Function], Function]:
    # NumPy's error model drops the zero-division branches that stop loops from vectorising.
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Callable[[Function], Function], numba.njit(**options))


def entry_point(function: Function) -> Function:
    """Called from Python: cached on disk, and run without the GIL. Sums may be reordered."""
    return _compiler(cache=True, nogil=True, fastmath={"contract", "reassoc"})(_keyed(function))


#: Called from other kernels only, which saves compiling a Python wrapper.
kernel = _compiler(no_cpython_wrapper=True, fastmath={"contract", "reassoc"})
#: A kernel with one caller. Numba compiles a callee again for each level of calls above it, so
#: merging such levels shortens the first fit.
stage = _compiler(inline="always")
#: A kernel whose `prange` loop runs on Numba's threads.
threaded = _compiler(no_cpython_wrapper=True, parallel=True)
#: Arithmetic on one row, inlined into a loop. Its order is kept, for accuracy depends on it.
scalar = _compiler(no_cpython_wrapper=True, forceinline=True, fastmath={"contract"})


class _Notice(event.Listener):
    """Explains the pause, once. Numba raises no event when it loads from its cache."""

    shown = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("betaboost.")
        if ours and not self.shown:
            self.shown = True
            print("betaboost: compiling its kernels; later runs reuse them.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
