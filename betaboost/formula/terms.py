"""What a formula asks for, before any data is seen: one class per kind of term."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from betaboost.data.variables import Variable


@dataclass(frozen=True)
class Columns:
    """A run of columns that entered through `.` or `formula=None`. There may be very many."""

    columns: tuple[str, ...]


@dataclass(frozen=True)
class Written:
    """A term that the formula spells out."""

    label: str = field(compare=False)
    variables: tuple[Variable, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for v in self.variables for name in v.columns))


@dataclass(frozen=True)
class Candidate(Written):
    """A line, a factor, or a product of those, which boosting may select."""

    #: Whether it is there only as the margin of an interaction, as `a` is in `a * b`.
    implied: bool = field(default=False, compare=False)

    @classmethod
    def of_column(cls, name: str) -> "Candidate":
        return cls(name, (Variable(name, name),))

    @cached_property
    def plain_column(self) -> str | None:
        """The column's name, if the term is that column and nothing more."""
        first, *others = self.variables
        is_plain = isinstance(first.tree, str) and not others and not first.categorical
        return first.columns[0] if is_plain else None


class Forced(Written):
    """Like a candidate, but always in the model and never shrunk."""


class Offset(Written):
    """One variable, added to the predictor as it is."""


@dataclass(frozen=True)
class RandomTerm(Written):
    """A grouping, and the variables of any slopes. Its effects are correlated."""

    has_intercept: bool = True

    @property
    def group(self) -> Variable:
        return self.variables[0]

    @property
    def effects(self) -> list[tuple[str, Variable | None]]:
        """The label and the slope of each; `None` for the intercept."""
        effects = [(f"re({self.group.label})", None)] * self.has_intercept
        slopes = [(f"re({self.group.label}, {v.label})", v) for v in self.variables[1:]]
        own = [*effects, *slopes]
        return own if len(own) > 1 else [(self.label, own[0][1])]

    def with_outer(self) -> list["RandomTerm"]:
        """`re(site/id)` stands for `re(site)` too."""
        if not self.group.is_nested or not self.has_intercept:
            return [self]
        site = self.group.columns[0]
        return [RandomTerm(f"re({site})", (Variable(site, site),)), self]


@dataclass(frozen=True)
class SplineTerm(Written):
    """A curve in one variable or a surface in two, with the options of `s()`."""

    by: Variable | None = None
    df: float | None = None
    knots: int | None = None
    degree: int = 3
    differences: int = 2
    cyclic: tuple[float, float] | None = None
    monotone: str | None = None
    #: A pair that was not written: it is in ranks, and leaves out what either column does alone.
    found: bool = False

    def unconstrained(self) -> "SplineTerm":
        label = re.sub(r""",\s*monotone\s*=\s*["']\w+["']""", "", self.label)
        return replace(self, label=label, monotone=None)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(name for v in (*self.variables, self.by) if v for name in v.columns)
        )


@dataclass(frozen=True)
class Gaps:
    """Which columns get the term "x is missing". Without it, all that have empty cells do."""

    columns: tuple[str, ...]


Term = Columns | Written | Gaps
#: The kinds that boosting selects among.
BOOSTED = (Columns, Candidate, SplineTerm)


def columns_of(terms: Iterable[Term], *kinds: type[Term]) -> set[str]:
    """The columns that terms of these kinds read; of every kind if none is named."""
    return set[str]().union(*(t.columns for t in terms if not kinds or isinstance(t, kinds)))


def random_terms(terms: Iterable[Term]) -> list[RandomTerm]:
    return [term for term in terms if isinstance(term, RandomTerm)]


def without_columns(terms: Iterable[Term], names: Collection[str]) -> list[Term]:
    """The terms, with `.` no longer standing for these columns."""
    return [
        Columns(tuple(c for c in t.columns if c not in names)) if isinstance(t, Columns) else t
        for t in terms
    ]
