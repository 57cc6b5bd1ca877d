"""Calls through addresses, which let the loop be compiled once for every family and structure."""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from betaboost.compiling import COMPILES, Function, callback

_INTERPRETED: dict[int, Callable[..., None]] = {}


@cache
def address_of(function: Callable[..., None], *argument_types: Any) -> int:
    """What `call` takes. The function is compiled, or loaded, when it is first asked for."""
    if not COMPILES:
        _INTERPRETED[id(function)] = function
        return id(function)
    return callback(function, numba.void(*argument_types)).address


def compiled_as(definition: Callable[..., Any]) -> Callable[[Function], Function]:
    """Kernels get this intrinsic in place of the function, which says what it does."""
    return lambda function: cast(Any, intrinsic(definition)) if COMPILES else function


def _call(typing: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        call_address(builder, values[0], cgutils.unpack_tuple(builder, values[1]))

    return numba.void(address, arguments), generate


@compiled_as(_call)
def call(address: int, arguments: tuple[Any, ...]) -> None:
    """Nothing checks the arguments: they must have the types that `address_of` was given."""
    _INTERPRETED[address](*arguments)


def call_address(builder: Any, address: Any, values: list[Any]) -> None:
    """Emit the machine instruction."""
    function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.inttoptr(address, function.as_pointer()), values)
