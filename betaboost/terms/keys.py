"""What a coefficient stands for. Its name is made from that, and never read back."""

from typing import NamedTuple

from betaboost.data.variables import Variable


class Coding(NamedTuple):
    """A numeric variable, or one level of a factor or knot of a curve."""

    variable: str
    level: str | None = None
    #: The level that it is compared with, if any.
    reference: str | None = None

    def __str__(self) -> str:
        if self.level is None:
            return self.variable
        return f"{self.variable}[{'' if self.reference is None else 'T.'}{self.level}]"


#: The codings whose product a coefficient multiplies.
Key = tuple[Coding, ...]


def codings(variable: Variable, contrast: bool) -> list[Coding]:
    """One for each of a variable's columns. A contrast leaves out a factor's first level."""
    if variable.df:
        count = variable.df if variable.knots is None else len(variable.knots) - 1
        return [Coding(variable.label, str(j + 1)) for j in range(count)]
    if variable.levels is None:
        return [Coding(variable.label)]
    levels = variable.levels
    return [
        Coding(variable.label, own, levels[0] if contrast else None) for own in levels[contrast:]
    ]


def key_name(key: Key) -> str:
    return ":".join(map(str, key))
