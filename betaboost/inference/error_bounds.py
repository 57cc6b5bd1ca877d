"""The bound on expected false selections under complementary pairs (Shah and Samworth 2013)."""

import bisect
import math

from betaboost.arguments import Rule, check, is_count, is_number


def error_bound(q: int, cutoff: float, p: int, n_pairs: int, assumption: str) -> float:
    """For q of p candidates per half; the general bound where the unimodal one does not apply."""
    factor, share, step = 1 / (2 * cutoff - 1), q / p, 1 / (2 * n_pairs)
    rate = math.ceil(cutoff / step - 1e-9) * step  # Selection rates move in these steps.
    lowest = max(min(0.5 + share**2, 0.5 + step + 0.75 * share**2), 0.5 + 1.5 * step)
    if assumption == "unimodal" and share <= 3**-0.5 and rate > lowest:
        factor = 1 / (2 * (2 * rate - 1 - step))
        if rate > 0.75 + 1e-9:
            factor = 4 * (1 - rate + step) / (1 + 2 * step)
    return factor * q * share


def solve_error_bound(
    q: int | None, cutoff: float | None, pfer: float | None, p: int, n_pairs: int, assumption: str
) -> tuple[int, float, float]:
    """The largest q or the lowest cutoff that keeps within `pfer`, and the bound achieved."""
    if [q, cutoff, pfer].count(None) != 1:
        raise ValueError("Give exactly two of q, cutoff and pfer; they fix the third.")
    if not p:
        raise ValueError("The formula has no candidate columns for this parameter. Add some.")
    if q is not None:
        check(
            "q",
            q,
            Rule(lambda v: is_count(v, 1) and v <= p, f"from 1 to the {p} candidate columns"),
        )
    if cutoff is not None:
        check(
            "cutoff", cutoff, Rule(lambda v: is_number(v) and 0.5 < v <= 1, "above 0.5, at most 1")
        )
    if pfer is not None:
        check("pfer", pfer, Rule(lambda v: is_number(v) and v > 0, "a positive number, such as 1"))
    limit = (pfer or math.inf) * (1 + 1e-12)

    def bound(size: int, rate: float) -> float:
        return error_bound(size, rate, p, n_pairs, assumption)

    if q is None and cutoff is not None:
        rate = cutoff
        q = bisect.bisect_right(range(1, p + 1), limit, key=lambda size: bound(size, rate))
    elif q is not None and cutoff is None:
        rates = (count / (2 * n_pairs) for count in range(n_pairs + 1, 2 * n_pairs + 1))
        cutoff = next((rate for rate in rates if bound(q, rate) <= limit), None)
    if not q or not cutoff:
        raise ValueError(
            f"With {p} candidate columns, pfer={pfer} cannot be met. Raise pfer or cutoff, or "
            "lower q."
        )
    return q, cutoff, bound(q, cutoff)
