"""Finding a term of a model by the name that a user gives it."""

import re
from functools import lru_cache

from betaboost.data.variables import Variable
from betaboost.terms.basis import Basis
from betaboost.terms.factor import Factor
from betaboost.terms.product import Product
from betaboost.terms.smooth import Smooth


def term_columns(bases: list[Basis], term: str) -> tuple[str, ...]:
    """The columns of the term with this label, or of this column's own terms."""
    labels: list[str] = []
    for basis in bases:
        for j, label in enumerate(basis.labels):
            if basis.sources(j) == (term,) or same_label(label, term):
                return basis.sources(j)
        labels += basis.labels[:20]
    raise ValueError(
        f"The model has no term {term!r}. Pass a column, or a term as the formula writes it, "
        f"such as {', '.join(map(repr, list(dict.fromkeys(labels))[:8]))}."
    )


def same_label(label: str, term: str) -> bool:
    return label == term or _parts(label) == _parts(term)


@lru_cache(maxsize=4)
def _parts(label: str) -> list[str]:
    """Spaces, backticks, forced() and the order within an interaction make no difference."""
    return sorted(re.sub(r"^forced\((.*)\)$", r"\1", re.sub(r"[ `]", "", label)).split(":"))


def factors_of(basis: Basis) -> list[Variable]:
    variables: list[Variable | None] = []
    if isinstance(basis, Factor):
        variables = [basis.variable]
    elif isinstance(basis, Smooth):
        variables = [basis.by]
    elif isinstance(basis, Product):
        variables = [variable for variable, _ in basis.parts[-1]]
    return [variable for variable in variables if variable and variable.levels is not None]
