"""Formula text to terms. formulaic builds the syntax tree; its meaning is worked out here."""

import re
from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from betaboost.data.table import Table
from betaboost.data.variables import Variable
from betaboost.formula.calls import read_call
from betaboost.formula.limits import (
    MAX_FORMULA_LENGTH,
    MAX_INTERACTION_ORDER,
    MAX_KNOTS,
    MAX_NESTING,
    MAX_TERMS,
)
from betaboost.formula.terms import (
    Candidate,
    Columns,
    Forced,
    Offset,
    RandomTerm,
    SplineTerm,
    Term,
    Written,
)

_FORCED_DF = 4

# Terms by what identifies them, in order. A run of columns has only one.
_Set = dict[Any, Columns | Written]
_Columns = Mapping[str, bool]  # Whether `.` stands for each.


class Formula(NamedTuple):
    outcome: tuple[Variable, ...]  # Its columns; none if there is no left side.
    right: Any  # formulaic's tree; `None` stands for every column.

    def terms(self, table: Table, outcomes: Set[str], reserved: Set[str]) -> list[Term]:
        """The terms for this table. `outcomes` are never terms, and `.` leaves out `reserved`."""
        left_out = outcomes | reserved
        if self.right is None:
            return [Columns(tuple(name for name in table.names if name not in left_out))]
        columns = {name: name not in left_out for name in table.names}
        terms = _expand(self.right, columns, 0).values()
        written = [term for term in terms if isinstance(term, Written)]
        for term in written:
            for name in term.columns:
                if name in outcomes:
                    raise ValueError(f"{name!r} is the outcome. Remove the term {term.label}.")
                table.require(name)
        # `.` leaves out a column that is written in another form, and forcing ends candidacy.
        covered = {name for term in written for name in _covered(term)}
        forced = {
            frozenset(replace(v, df=None) for v in term.variables)
            for term in written
            if isinstance(term, Forced)
        }
        kept = list[Term]()
        for kind, run in groupby(terms, type):
            if kind is Columns:
                kept.append(Columns(tuple(c for t in run for c in t.columns if c not in covered)))
            else:
                kept += [t for t in run if not _is_forced(t, forced)]
        return kept


@lru_cache(maxsize=32)
def parse(text: str | None) -> Formula:
    if text is None:
        return Formula((), None)
    _check_size(text)
    if bar := re.search(
        r"\(([^()|]*)\|\|?([^()|]*)\)", re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'", "x", text)
    ):
        raise ValueError(
            f"{bar[0]} is lme4's way to write random effects. Write re({bar[2].strip()}) for an "
            f"intercept, or re({bar[2].strip()}, 1 + t) for one with a slope in t."
        )
    # Imported here because it takes a tenth of a second, and arrays never need it.
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultOperatorResolver
    from formulaic.parser.algos import tokenize, tokens_to_ast

    try:
        root: Any = tokens_to_ast(tokenize(text), DefaultOperatorResolver())
    except (FormulaicError, AttributeError, IndexError, KeyError, TypeError) as error:
        cause = str(error).split("\n")[0][:200] if isinstance(error, FormulaicError) else ""
        raise _unreadable(text, cause) from None
    if root is None:
        raise _unreadable(text, 'It is empty; write "1" for a model without terms.')
    if _symbol(root) != "~":
        return Formula((), root)
    if len(root.args) == 1:
        return Formula((), root.args[0])
    left = list(_expand(root.args[0], {}, 0).values())
    outcome = [t.variables[0] for t in left if isinstance(t, Candidate) and len(t.variables) == 1]
    if not 1 <= len(outcome) == len(left) <= 2:
        raise _unreadable(text, "Its left side must be one outcome, or two columns joined by +.")
    return Formula(tuple(outcome), root.args[1])


def _check_size(text: str) -> None:
    if len(text) > MAX_FORMULA_LENGTH:
        raise ValueError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_FORMULA_LENGTH:,}. "
            "Write . for all other columns, or pass formula=None."
        )
    brackets = re.findall(r"[()\[\]{}]", re.sub(r"`[^`]*`", "", text))
    if max(accumulate(1 if b in "([{" else -1 for b in brackets), default=0) > MAX_NESTING:
        raise _too_deep()


def _too_deep() -> ValueError:
    return ValueError(f"The formula is nested past the limit of {MAX_NESTING} levels. Simplify it.")


def _unreadable(text: str, cause: str) -> ValueError:
    return ValueError(
        f"Cannot read the formula {text[:200]!r}. {cause} "
        'A formula looks like "y ~ s(age) + sex + `odd name` + re(patient)".'
    )


def _symbol(node: Any) -> str | None:
    return node.operator.symbol if hasattr(node, "operator") else None


def _expand(node: Any, columns: _Columns, depth: int) -> _Set:
    if depth > 2 * MAX_NESTING:
        raise _too_deep()
    # A long sum is a tree that leans left, so it is walked without recursion.
    summands = []
    while _symbol(node) in ("+", "-"):
        summands.append((_symbol(node), node.args[-1]))
        node = node.args[0] if len(node.args) == 2 else None
    terms = {} if node is None else _expand_factor(node, columns, depth)
    for sign, summand in reversed(summands):
        change = _expand(summand, columns, depth + 1)
        if sign == "+":
            _merge(terms, change)
        elif getattr(summand, "token", None) == "1" and not change:
            raise ValueError("The model always has an intercept. Remove the - 1 from the formula.")
        else:
            for key, term in change.items():
                # A misspelt `- x` would silently leave x in the model.
                if terms.pop(key, None) is None and key not in columns:
                    raise ValueError(
                        f"The formula has no term {_written(term).label!r} to remove. Check the "
                        "spelling; a column of . is removed by its name alone."
                    )
    return terms


def _expand_factor(node: Any, columns: _Columns, depth: int) -> _Set:
    symbol = _symbol(node)
    if symbol == "." or (symbol is None and node.token == "." and node.kind.value != "name"):
        return {name: Columns((name,)) for name, is_predictor in columns.items() if is_predictor}
    if symbol is None:
        return {_key(term): term for term in _read_token(node, columns, depth)}
    if symbol not in (":", "*", "/", "**", "^"):
        raise ValueError(
            f"A formula cannot use {symbol} there. Join terms with + - : * / **, write random "
            "effects as re(patient), and give the precision's terms in phi_formula."
        )
    left = _expand(node.args[0], columns, depth + 1)
    if symbol in ("**", "^"):
        power = getattr(node.args[1], "token", "")
        if power not in map(str, range(1, MAX_INTERACTION_ORDER + 1)) or len(left) < 2:
            raise ValueError(
                f"In a formula, (a + b)**k lists interactions up to an order k of at most "
                f"{MAX_INTERACTION_ORDER}. For the square of x, write I(x**2)."
            )
        terms = left
        for _ in range(int(power) - 1):
            terms = _with_margins(_cross(terms, left), terms)
        return terms
    right = _expand(node.args[1], columns, depth + 1)
    if symbol == "/" and left:  # As in R, (a + b) / c is a + b + a:b:c.
        whole = reduce(_cross, ({key: term} for key, term in left.items()))
        return _with_margins(_cross(whole, right), left)
    return _with_margins(_cross(left, right), *(() if symbol == ":" else (left, right)))


def _merge(terms: _Set, more: _Set) -> None:
    """A column keeps the form in which it is written out, and else the form that `.` gives it."""

    def rank(term: Columns | Written) -> int:
        return 1 if isinstance(term, Columns) else 0 if getattr(term, "implied", False) else 2

    terms |= {k: t for k, t in more.items() if k not in terms or rank(t) > rank(terms[k])}


def _with_margins(products: _Set, *margins: _Set) -> _Set:
    terms: _Set = {}
    for part in (*margins, products):
        implied = {k: replace(t, implied=True) for k, t in part.items() if isinstance(t, Candidate)}
        _merge(terms, part | implied)
    return terms


def _read_token(token: Any, columns: _Columns, depth: int) -> list[Written]:
    text, kind = token.token, token.kind.value
    if kind == "name":
        return [Candidate.of_column(text)]
    if kind == "value" and text == "1":
        return []
    if kind != "python":
        raise ValueError(
            f"{text} is not a term. The model always has an intercept, and a column whose name "
            "is a number or holds quotes goes in backticks."
        )
    if not (text.startswith("forced(") and text.endswith(")")):
        term = read_call(text)
        return [*term.with_outer()] if isinstance(term, RandomTerm) else [term]
    inner = parse(text.removeprefix("forced"))
    if inner.outcome:
        raise _unreadable(text, "Only terms can be forced.")
    terms = [_written(term) for term in _expand(inner.right, columns, depth + 1).values()]
    return [force(term) for term in terms]


def force(term: Written) -> Forced:
    if isinstance(term, Candidate):
        return Forced(f"forced({term.label})", term.variables)
    if isinstance(term, SplineTerm):
        x, df = term.variables[0], term.df or _FORCED_DF
        if term == SplineTerm(term.label, (x,), term.by, term.df) and df in range(1, MAX_KNOTS):
            curve = replace(x, label=f"s({x.label})", df=int(df))
            return Forced(f"forced({term.label})", (curve, term.by) if term.by else (curve,))
    raise ValueError(
        f"Cannot force {term.label}. Lines, factors, their interactions and s(x) can be forced; "
        f"that curve takes by= and a whole df= below {MAX_KNOTS}, and no other option."
    )


def _cross(left: _Set, right: _Set) -> _Set:
    too_many = ValueError(
        f"The formula expands to more than the limit of {MAX_TERMS:,} terms. "
        "Write out the interactions that matter."
    )
    # A product can arise once for each of its variables, so this is only a first look.
    if len(left) * len(right) > MAX_TERMS * (MAX_INTERACTION_ORDER if left.keys() & right else 1):
        raise too_many
    products: _Set = {}
    for a in map(_written, left.values()):
        for b in map(_written, right.values()):
            if not (isinstance(a, Candidate) and isinstance(b, Candidate)):
                raise ValueError(
                    f"Cannot multiply {a.label} by {b.label}. Write s(x, by=g) or s(x, z) for "
                    "splines, forced(a:b) for forced terms, and re(group, x) for random slopes."
                )
            variables = tuple(dict.fromkeys(a.variables + b.variables))
            if len(variables) > MAX_INTERACTION_ORDER:
                raise ValueError(
                    f"An interaction is past the limit of {MAX_INTERACTION_ORDER} variables. "
                    "Compute the product as a column instead."
                )
            term = Candidate(":".join(v.label for v in variables), variables)
            products.setdefault(_key(term), term)
        if len(products) > MAX_TERMS:
            raise too_many
    return products


def _written(term: Columns | Written) -> Written:
    return Candidate.of_column(term.columns[0]) if isinstance(term, Columns) else term


def _key(term: Written) -> Any:
    """a:b and b:a are one term, and so are x and the x of `.`."""
    match term:
        case Candidate(plain_column=str(name)):
            return name
        case SplineTerm() | RandomTerm():
            return term
    return type(term), frozenset(term.variables)


def _is_forced(term: Term, forced: set[frozenset[Variable]]) -> bool:
    return isinstance(term, Candidate) and frozenset(term.variables) in forced


def _covered(term: Written) -> Collection[str]:
    match term:
        case Offset():
            return term.columns
        case RandomTerm():
            return term.group.columns
        case Forced(variables=[Variable(df=int(), tree=str(name)), _]):
            return [name]
        case SplineTerm() | Written(variables=[_]):
            return [v.tree for v in term.variables if isinstance(v.tree, str)]
    return ()
