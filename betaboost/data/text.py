"""Text that should not become a factor without the user saying so."""

import re
import warnings
from collections.abc import Sequence

from betaboost.data.table import Categories, fold, least_numeric

_FEW_LEVELS, _MANY_LEVELS = 5, 20
_NUMBER = re.compile(r"\s*[<>≤≥=~$€£]*\s*[-+−]?[.,]?\d[\d\s.,']*(e[-+]?\d+)?\s*%?\s*", re.I)
_DATE = re.compile(
    r"\s*(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d|\d{4})"
    r"|\d\d?[- ]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]?\d{2,4})([ T].*)?",
    re.I,
)


def check_is_factor(name: str, column: Categories) -> None:
    """Refuse dates, numbers and identifiers that arrived as text."""
    text = [value for value in column.values if isinstance(value, str)]
    remedy = f'If it really is a factor, write C({name}) or give it the "category" dtype.'

    def mostly(pattern: re.Pattern[str]) -> bool:
        # Cut short, because the patterns backtrack on free text.
        return 2 * sum(bool(pattern.fullmatch(value[:100])) for value in text) > len(text)

    if len(text) > 1 and mostly(_DATE):
        raise ValueError(
            f"Column {name!r} holds dates as text, such as {text[0]!r}. Convert it to a number, "
            f"such as years since the first visit. {remedy}"
        )
    mostly_unique = 2 * len(text) > (column.codes >= 0).sum()
    are_codes = len(text) <= _MANY_LEVELS and not mostly_unique and all(map(str.isdigit, text))
    if len(text) > _FEW_LEVELS and not are_codes and mostly(_NUMBER):
        raise ValueError(
            f"Column {name!r} holds numbers as text, such as {least_numeric(text)!r}, and would "
            f"become a factor with {len(text)} levels. Clean it and convert it with "
            "pandas.to_numeric, or read the file with decimal=, thousands= or na_values=. " + remedy
        )
    if len(text) > _MANY_LEVELS and mostly_unique:
        raise ValueError(
            f"Column {name!r} looks like an identifier: it has {len(text)} different values in "
            f"{len(column.codes)} rows. Drop it, or use re({name}) for repeated visits. {remedy}"
        )


def check_spelling(name: str, labels: Sequence[str], declared: bool) -> None:
    """Levels that differ only by case or spaces are an error, or a warning if they are declared."""
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(fold(label), label)
        if twin != label:
            message = (
                f"Column {name!r} has the levels {twin!r} and {label!r}, which differ only by "
                "case or surrounding spaces. Merge them with .str.strip().str.lower()"
            )
            if not declared:
                raise ValueError(f'{message}, or keep them apart with the "category" dtype.')
            warnings.warn(f"{message} if they are the same.", UserWarning, stacklevel=2)
            return
