"""Threads within one boosting run. Only the few lines that start them are compiled for it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numba
import numpy as np
from joblib import effective_n_jobs
from llvmlite import ir
from numba.core import cgutils

from betaboost.compiling import threaded
from betaboost.engine.pointers import address_of, call, call_address, compiled_as

# Numba's built-in thread pool aborts the process if two Python threads enter it at once.
_POOL = threading.Lock()
_IMPORTED_IN = os.getpid()


class Threads(NamedTuple):
    size: int
    launcher: int  # The address of `_launch`, if there are several.


def count_threads(n_jobs: int | None) -> int:
    """Within Numba's limit, which joblib lowers inside its workers so that nesting is safe."""
    limit: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return 1 if n_jobs is None else min(effective_n_jobs(n_jobs), limit)


def count_pool_threads(n_jobs: int | None) -> int:
    """A forked process has only one: OpenMP would abort it if its parent had used the pool."""
    return count_threads(n_jobs) if os.getpid() == _IMPORTED_IN else 1


@contextmanager
def thread_pool(size: int) -> Iterator[Threads]:
    if size == 1:
        yield Threads(1, 0)
        return
    with _POOL:
        before = numba.get_num_threads()
        numba.set_num_threads(size)
        try:
            yield Threads(size, address_of(_launch, *[numba.intp] * 3))
        finally:
            numba.set_num_threads(before)


def _launch(task: int, arguments: int, count: int) -> None:
    _share_out(task, arguments, count)


@threaded
def _share_out(task: int, arguments: int, count: int) -> None:
    for index in numba.prange(count):
        call(task, (arguments, np.intp(index)))


def _for_each(typing: Any, threads: Any, count: Any, task: Any, arguments: Any) -> Any:
    """The task becomes a C function of the arguments' address and an index, as `_launch` needs."""
    inner = typing.resolve_function_type(task, (*arguments, numba.intp), {})

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word, stored = cgutils.intp_t, cgutils.alloca_once_value(builder, values[3])
        compiled, module = task.dispatcher.overloads[inner.args], builder.module
        context.add_linking_libs([compiled.library])
        shape = ir.FunctionType(ir.VoidType(), [word, word])
        function = ir.Function(module, shape, module.get_unique_name("task"))
        function.linkage = "internal"
        body = ir.IRBuilder(function.append_basic_block())
        items = cgutils.unpack_tuple(body, body.load(body.inttoptr(function.args[0], stored.type)))
        context.call_internal_no_propagate(body, compiled.fndesc, inner, [*items, function.args[1]])
        body.ret_void()

        place, launcher = builder.ptrtoint(stored, word), builder.extract_value(values[0], 1)
        with builder.if_else(cgutils.is_null(builder, launcher)) as (in_turn, in_threads):
            with in_turn, cgutils.for_range(builder, values[1]) as loop:
                builder.call(function, [place, loop.index])
            with in_threads:
                call_address(
                    builder, launcher, [builder.ptrtoint(function, word), place, values[1]]
                )

    return numba.void(threads, numba.intp, task, arguments), generate


@compiled_as(_for_each)
def for_each(
    threads: Threads, count: int, task: Callable[..., None], arguments: tuple[Any, ...]
) -> None:
    """Call the kernel `task(*arguments, index)` for each index below `count`."""
    for index in range(count):
        task(*arguments, index)
