"""One call in a formula, such as s(age, df=2) or log(x), read into a term."""

import ast
import math
import re
from functools import reduce
from typing import Any

from betaboost.data.columns import level_label
from betaboost.data.variables import FUNCTIONS, Tree, Variable
from betaboost.formula.limits import MAX_CALL_LENGTH, MAX_DEGREE, MAX_KNOTS, MAX_NESTING
from betaboost.formula.terms import Candidate, Offset, RandomTerm, SplineTerm, Written

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_COMPARISONS = {
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_FROM_R = {
    "factor": "C(g)",
    "as.factor": "C(g)",
    "relevel": 'C(g, reference="level")',
    "cbind": 'successes + trials ~ ..., with outcome="counts"',
    "Surv": 'low + high ~ ..., with outcome="interval"',
    "poly": "x + I(x**2), or s(x)",
}
_WORDS = re.compile(
    r"""`(?P<quoted>[^`]*)`|"[^"]*"|'[^']*'|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"""
    r"|(?P<name>[^\W\d][\w.]*)(?P<then>\s*(?:\(|=(?!=)))?|(?P<other>[\^\s#\\])"
)
_ALLOWED = (
    f"A term may use columns, numbers, + - * / **, comparisons, {', '.join(FUNCTIONS)}, C, s, "
    "forced, offset and re. Put unusual column names in backticks."
)


def read_call(text: str) -> Written:
    if len(text) > MAX_CALL_LENGTH:
        raise ValueError(
            f"The term {text[:40]}... is longer than the limit of {MAX_CALL_LENGTH:,} characters. "
            "Compute it as a column instead."
        )
    return _Call(text).term()


class _Call:
    def __init__(self, text: str) -> None:
        self.text = text
        self.names: dict[str, str] = {}
        for name, ours in _FROM_R.items():
            if re.search(rf"(?<![\w.`]){re.escape(name)}\s*\(", text):
                raise self.error(f"{name}() is R's. Write {ours}.")
        try:
            self.root = ast.parse(_WORDS.sub(self._disguise, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.error(f"it is not a valid expression. {_ALLOWED}") from None

    def _disguise(self, match: re.Match[str]) -> str:
        """Stand-ins let columns be called `yield`, `a.b` or anything else that Python forbids."""
        if match["other"]:
            return {"^": "**", "#": "?", "\\": "?"}.get(match["other"], " ")
        if match["then"]:
            return match[0].removeprefix("np.")
        name = match["name"] or match["quoted"]
        if name is None:
            return match[0]
        stand_in = f"_{len(self.names)}"
        self.names[stand_in] = name
        return f" {stand_in} "

    def error(self, cause: str) -> ValueError:
        return ValueError(f"Cannot use {self.text} in a formula: {cause}")

    def term(self) -> Written:
        root, function = self.root, _function(self.root)
        if function not in ("s", "re", "offset"):
            return Candidate(self.text, (self.variable(root, self.text),))
        assert isinstance(root, ast.Call)
        most = 1 if function == "offset" else 2
        if not 1 <= len(root.args) <= most or (root.keywords and function != "s"):
            raise self.error(f"{function}() takes {'one column' if most == 1 else 'one or two'}.")
        if function == "re":
            return self.random(*root.args)
        variables = tuple(map(self.number, root.args))
        if function == "s":
            return SplineTerm(self.text, variables, **self.options(root))
        return Offset(self.text, variables)

    def random(self, group: ast.expr, effects: ast.expr | None = None) -> RandomTerm:
        match group:
            case ast.BinOp(ast.Name() as outer, ast.Div(), ast.Name() as inner):
                grouping = Variable.of_nested(self.names[outer.id], self.names[inner.id])
            case ast.Name() | ast.Call(ast.Name("C" | "I")):
                grouping = self.variable(group)
            case _:
                raise self.error(
                    "the grouping must be one column, not arithmetic. For patients who are "
                    "numbered within sites, write re(site/id)."
                )
        summands: list[ast.expr] = []
        while isinstance(effects, ast.BinOp) and isinstance(effects.op, ast.Add):
            summands, effects = [effects.right, *summands], effects.left
        first = (
            effects.value if isinstance(effects, ast.Constant) else 1 if effects is None else None
        )
        slopes = summands if first in (0, 1) else [effects, *summands]
        if (
            (first not in (0, 1) and summands)
            or (first == 0 and not slopes)
            or any(map(self.is_arithmetic, slopes))
        ):
            raise self.error(
                "write re(id, 1 + t) for a correlated intercept and slope, or re(id) + re(id, t) "
                "for independent ones. Put arithmetic in I()."
            )
        variables = tuple(self.number(slope) for slope in slopes if slope)
        return RandomTerm(self.text, (grouping, *variables), has_intercept=first == 1)

    def is_arithmetic(self, slope: ast.expr | None) -> bool:
        """Other packages' ways to write several slopes would be taken for it. Scaling is clear."""
        if not isinstance(slope, ast.BinOp):
            return False
        sides = (self.tree(side) for side in (slope.left, slope.right))
        return isinstance(slope.op, ast.Add | ast.Sub) or not any(type(s) is float for s in sides)

    def number(self, node: ast.expr) -> Variable:
        if (variable := self.variable(node)).categorical:
            raise self.error("C() stands where a number is needed.")
        return variable

    def variable(self, node: ast.expr, label: str | None = None) -> Variable:
        label = label or re.sub(r"\b_\d+\b", lambda m: self.names.get(m[0], ""), ast.unparse(node))
        match node:
            case ast.Call(ast.Name("C"), [column], []):
                variable = Variable(label, self.tree(column), categorical=True)
            case ast.Call(ast.Name("C"), [column], [ast.keyword("reference", level)]):
                variable = Variable(label, self.tree(column), True, reference=self.level(level))
            case ast.Call(ast.Name("C")):
                raise self.error('C() takes one column, and may take reference="level".')
            case _:
                variable = Variable(label, self.tree(node))
        if not variable.columns:
            raise self.error("it needs a column, not just numbers.")
        return variable

    def level(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and self.names.get(node.id) in ("True", "False"):
            return self.names[node.id]
        try:
            return level_label(ast.literal_eval(node))
        except (ValueError, TypeError, OverflowError):
            raise self.error("a level is a number, or text in quotes.") from None

    def comparison(self, left: ast.expr, symbol: str, right: ast.expr, depth: int) -> Tree:
        for column, other in ((left, right), (right, left)):
            is_text = isinstance(other, ast.Constant) and isinstance(other.value, str)
            is_level = is_text or self.names.get(getattr(other, "id", "")) in ("True", "False")
            if is_level and isinstance(column, ast.Name) and symbol in ("==", "!="):
                return (symbol, self.tree(column), (self.level(other),))
        return (symbol, self.tree(left, depth), self.tree(right, depth))

    def argument(self, call: ast.expr) -> ast.expr:
        assert isinstance(call, ast.Call)
        if len(call.args) != 1 or call.keywords:
            raise self.error(f"{_function(call)}() takes exactly one argument.")
        return call.args[0]

    def tree(self, node: ast.expr, depth: int = 0) -> Tree:
        if depth > 4 * MAX_NESTING:
            raise self.error("it is nested too deeply. Compute it as a column instead.")
        match node:
            case ast.Name(id=name) if name in self.names:
                return self.names[name]
            case ast.Constant(value=int() | float() as value) if abs(value) < 1e300:
                return float(value)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
                symbol = "-" if isinstance(sign, ast.USub) else "+"
                return (symbol, 0.0, self.tree(node.operand, depth + 1))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return (
                    _OPERATORS[type(op)],
                    self.tree(left, depth + 1),
                    self.tree(right, depth + 1),
                )
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                pairs = zip([left, *rights], ops, rights, strict=False)
                tests = (
                    self.comparison(a, _COMPARISONS[type(op)], b, depth + 1) for a, op, b in pairs
                )
                return reduce(lambda a, b: ("*", a, b), tests)
            case ast.Call() if _function(node) in FUNCTIONS:
                return (_function(node), self.tree(self.argument(node), depth + 1))
        raise self.error(f"part of it is not allowed there. {_ALLOWED}")

    def options(self, call: ast.Call) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for keyword in call.keywords:
            name = keyword.arg or "**"
            if name == "by":
                given[name] = self.variable(keyword.value)
                continue
            if name not in _RULES:
                raise self.error(f"s() has no option {name!r}. It takes by, {', '.join(_RULES)}.")
            try:
                given[name] = ast.literal_eval(keyword.value)
            except (ValueError, TypeError, OverflowError):
                given[name] = None
            is_valid, expected = _RULES[name]
            if not is_valid(given[name]):
                raise self.error(f"{name} must be {expected}.")
        if len(call.args) + ("cyclic" in given) + ("monotone" in given) > 2:
            raise self.error("choose one of a second column, cyclic and monotone.")
        return given


def _function(node: ast.expr) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300 and math.isfinite(value)


def _is_period(value: Any) -> bool:
    pair = isinstance(value, tuple) and len(value) == 2 and all(map(_is_number, value))
    return pair and value[0] < value[1]


def _whole(most: int) -> tuple[Any, str]:
    return (lambda v: isinstance(v, int) and 1 <= v <= most), f"a whole number from 1 to {most}"


_RULES = {
    "df": (lambda v: _is_number(v) and v > 0, "a positive number"),
    "knots": _whole(MAX_KNOTS),
    "degree": _whole(MAX_DEGREE),
    "differences": _whole(3),
    "cyclic": (_is_period, "the start and end of the period, such as (0, 24)"),
    "monotone": (lambda v: v in ("increasing", "decreasing"), '"increasing" or "decreasing"'),
}
