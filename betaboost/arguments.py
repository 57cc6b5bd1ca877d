"""Checks of a call's arguments, with messages that say what is expected."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    expected: str


def check(name: str, value: Any, rule: Rule) -> None:
    if not rule.accepts(value):
        raise ValueError(f"{name}={value!r:.100} is not valid. It must be {rule.expected}.")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_count(value: Any, least: int = 0) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def one_of(*words: str) -> Rule:
    return Rule(lambda v: is_word(v, *words), "one of " + ", ".join(f'"{w}"' for w in words))


def count_from(least: int) -> Rule:
    return Rule(lambda v: is_count(v, least), f"a whole number of at least {least}")


COLUMN = Rule(lambda v: isinstance(v, str), "the name of a column")
LEVEL = Rule(lambda v: is_number(v) and 0 < v < 1, "between 0 and 1, such as 0.95")
