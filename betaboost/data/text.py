"""Text that should not become a factor without the user saying so."""

import re
import warnings
from collections.abc import Sequence

from betaboost.data.columns import Categories, fold, least_numeric

_FEW_LEVELS, _MANY_LEVELS = 5, 20
_NUMBER = re.compile(r"\s*[<>≤≥=~$€£]*\s*[-+−]?[.,]?\d[\d\s.,']*(e[-+]?\d+)?\s*%?\s*", re.I)
_PADDED = re.compile(r"\s*\+?0*(\d+)(\.\d*)?\s*")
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


def labelled_numbers(name: str, column: Categories) -> str | None:
    """A warning for a categorical of numbers with a few labels, as `read_spss` makes them."""
    text = [value for value in column.values if isinstance(value, str)]
    n_numbers = len(column.values) - len(text)
    if not text or n_numbers <= max(_FEW_LEVELS, len(text)):
        return None
    return (
        f"Column {name!r} is a categorical of {n_numbers} numbers and the label {text[0]!r}, so "
        'it is fitted as a factor. Use pandas.to_numeric(..., errors="coerce") if the label '
        f"stands for a missing value, or write C({name})."
    )


def check_identifiers(name: str, known: Sequence[str], unseen: Sequence[str]) -> None:
    """New groups that are known ones in another type are an error, and in other case a warning."""
    numbers, spellings = {_as_number(own): own for own in known}, {fold(own): own for own in known}
    for label in unseen:
        if fold(label) in spellings:
            return check_spelling(name, [spellings[fold(label)], label], declared=True)
        if _as_number(label) in numbers:
            raise ValueError(
                f"Column {name!r} has the identifier {label} where training had "
                f"{numbers[_as_number(label)]!r}, so known groups would be taken for new ones. "
                f"Give it the type that it had in training, as with dtype={{{name!r}: str}}."
            )


def _as_number(label: str) -> str:
    """Without the zeros that reading it as a number would drop."""
    if "/" in label:
        return "/".join(map(_as_number, label.split("/")))
    match = _PADDED.fullmatch(label)
    return match[1] + (match[2] or "").rstrip("0").rstrip(".") if match else label


def check_spelling(name: str, labels: Sequence[str], declared: bool) -> None:
    """Levels that only look different are an error, or a warning if they are declared."""
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(fold(label), label)
        if twin != label:
            message = (
                f"Column {name!r} has the levels {twin!a} and {label!a}, which differ only by "
                "case, surrounding spaces or Unicode form. Merge them with "
                '.str.normalize("NFKC").str.strip().str.lower()'
            )
            if not declared:
                raise ValueError(f'{message}, or keep them apart with the "category" dtype.')
            warnings.warn(f"{message} if they are the same.", UserWarning, stacklevel=2)
            return
