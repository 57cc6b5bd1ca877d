"""Estimates with their standard errors, and the table that a paper would print."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from betaboost.arguments import LEVEL, check

COLUMNS = pd.Index(["estimate", "std_error", "lower", "upper", "p_value"])
_MOST_DF = 1e12


def critical_values(dfs: np.ndarray, confidence: float) -> np.ndarray:
    return special.stdtrit(np.minimum(dfs, _MOST_DF), (1 + confidence) / 2)


def p_values(values: np.ndarray, errors: np.ndarray, dfs: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * special.stdtr(np.minimum(dfs, _MOST_DF), -np.abs(values / errors))


@dataclass(frozen=True, eq=False)
class Estimates:
    names: list[str]
    values: np.ndarray
    variances: np.ndarray
    dfs: np.ndarray  # Of Student's t. Infinite for model-based variances.
    n_informative: int  # The rows that informed them, of those in the next.
    n_rows: int

    @property
    def rows(self) -> str:
        return f"{self.n_informative:,} of {self.n_rows:,} rows"

    @classmethod
    def pooled(cls, each: Sequence["Estimates"]) -> "Estimates":
        """Over imputations, by Rubin's rules, with Barnard and Rubin's degrees of freedom."""
        first, count = each[0], len(each)
        if count == 1:
            return first
        values = np.array([own.values for own in each])
        complete = np.min([own.dfs for own in each], axis=0)
        between = (1 + 1 / count) * values.var(axis=0, ddof=1)
        total = np.mean([own.variances for own in each], axis=0) + between
        lost = between / total
        observed = (complete + 1) / (complete + 3) * complete * (1 - lost)
        dfs = 1 / (lost**2 / (count - 1) + 1 / observed)
        return replace(first, values=values.mean(axis=0), variances=total, dfs=dfs)

    def frame(self, confidence: float) -> pd.DataFrame:
        check("confidence", confidence, LEVEL)
        values, errors, dfs = self.values, np.sqrt(self.variances), self.dfs
        reach = errors * critical_values(dfs, confidence)
        cells = [values, errors, values - reach, values + reach, p_values(values, errors, dfs)]
        # The name of the columns is printed with the frame, which its `attrs` are not.
        heading = self.rows if self.n_informative < self.n_rows else None
        frame = pd.DataFrame(np.transpose(cells), self.names, COLUMNS.rename(heading))
        frame.attrs["n_rows"] = self.n_informative
        return frame
