"""What a formula asks for, before any data is seen."""

from dataclasses import dataclass, field
from typing import Literal

from betaboost.data.variables import Variable


@dataclass(frozen=True)
class SmoothOptions:
    by: Variable | None = None
    df: float | None = None
    knots: int | None = None
    degree: int = 3
    differences: int = 2
    cyclic: tuple[float, float] | None = None
    monotone: str | None = None


@dataclass(frozen=True)
class Term:
    """A product of variables; under `smooth` a spline of them; as "random" a group and a slope."""

    label: str = field(compare=False)
    variables: tuple[Variable, ...]
    role: Literal["candidate", "forced", "offset", "random"] = "candidate"
    smooth: SmoothOptions | None = None

    @classmethod
    def of_column(cls, name: str) -> "Term":
        return cls(name, (Variable(name, name),))

    @property
    def columns(self) -> tuple[str, ...]:
        by = (self.smooth.by,) if self.smooth and self.smooth.by else ()
        return tuple(dict.fromkeys(name for v in self.variables + by for name in v.columns))

    @property
    def plain_column(self) -> str | None:
        """The column's name, if the term is that column and nothing more."""
        first = self.variables[0]
        alone = len(self.variables) == 1 and self.role == "candidate" and not self.smooth
        return (
            first.tree if alone and isinstance(first.tree, str) and not first.categorical else None
        )


#: A bare name is a column that entered through `.` or `formula=None`. There may be very many.
Terms = list[Term | str]


def columns_of(terms: Terms, *roles: str) -> set[str]:
    """The columns that terms of these roles read; of every role if none is named."""
    columns, with_bare = set[str](), not roles or "candidate" in roles
    for term in terms:
        if isinstance(term, str):
            if with_bare:
                columns.add(term)
        elif not roles or term.role in roles:
            columns.update(term.columns)
    return columns
