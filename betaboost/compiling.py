"""The one way that kernels are compiled, and the notice that a first fit prints."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
COMPILES = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]

# Where kernels may take their callees and constants from, besides their own file.
_KERNEL_SOURCES = ("compiling.py", "engine/*.py", "families/*.py", "random/*.py")
_PATHS = sorted(path for files in _KERNEL_SOURCES for path in Path(__file__).parent.glob(files))
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _PATHS))).hexdigest()[:12]


def _keyed(function: Function) -> Function:
    """Numba names a cache file after its function, and checks only that function's own source."""
    function.__qualname__ = f"{function.__name__}_{_DIGEST}"
    return function


_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",  # No zero-division branches, which stop loops from vectorising.
    "fastmath": {"contract", "reassoc"},  # Sums may be reordered.
    "_nrt": False,  # Kernels allocate nothing, so they need not count references.
}


def _compiler(**options: Any) -> Callable[[Function], Function]:
    options = _OPTIONS | {"no_cfunc_wrapper": True} | options
    return cast(Callable[[Function], Function], numba.njit(**options))


def _cached(function: Callable[..., Any], compile: Callable[..., Any]) -> Any:
    try:
        return compile(cache=True)(_keyed(function))
    except RuntimeError:  # Numba found no folder that it can write to.
        return compile(cache=False)(function)


def _despite_damage(function: Callable[..., Any], load: Callable[..., Any], *arguments: Any) -> Any:
    """A cache file that was cut short, say by a full disk, is replaced."""
    try:
        return load(*arguments)
    except (EOFError, pickle.UnpicklingError):
        numba.njit(cache=True)(function).recompile()  # Empties the function's index.
        return load(*arguments)


def entry_point(function: Function) -> Function:
    """Called from Python: cached on disk, and run without the GIL."""
    compiled = _cached(function, partial(_compiler, nogil=True))
    return cast(Function, partial(_despite_damage, function, compiled))


@cache
def callback(function: Callable[..., None], signature: Any) -> Any:
    """Called through its `address`, so that callers need no compiling for it. Cached on disk."""
    return _despite_damage(function, _cached, function, partial(numba.cfunc, signature, **_OPTIONS))


#: Called from other kernels only, which saves compiling a Python wrapper.
kernel = _compiler(no_cpython_wrapper=True)
#: A kernel with one caller, or one that returns a view. Numba compiles a callee again for each
#: level of calls above it, so merging such levels shortens the first fit.
stage = _compiler(inline="always")
#: A kernel whose `prange` loop runs on Numba's threads.
threaded = _compiler(no_cpython_wrapper=True, parallel=True, _nrt=True)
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
