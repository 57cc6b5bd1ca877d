"""The summary of a fitted model."""

import numpy as np
import pandas as pd

from betaboost.families.base import PHI
from betaboost.model.estimates import Estimates
from betaboost.model.fitted import FittedModel
from betaboost.model.predictor import Predictor
from betaboost.model.scoring import r2_from_gain
from betaboost.random.fitted import RandomEffects
from betaboost.report import Report, make_report
from betaboost.terms.basis import Basis
from betaboost.terms.product import Product
from betaboost.terms.smooth import Smooth

_MOST_LEVELS_SHOWN, _MOST_FILLED_SHOWN = 30, 6


def summarise(model: FittedModel) -> Report:
    scale, random = model.scale, model.random
    facts = {
        "Rows": f"{model.n_rows:,}",
        "Scale": f"{scale.lower:g} to {scale.upper:g}",
        "Family": model.family.title,
        "Iterations": str(model.n_estimators),
        "Log-likelihood": f"{-model.risk:.2f}",
    }
    if not np.isclose(model.sample_size, model.total_weight):
        effective = -model.effective_risk
        facts["Rows"] += f", as informative as {model.sample_size:,.0f} without weights"
        facts["Log-likelihood"] += f" with the weights as given; {effective:.2f} for that many rows"
    if scale.n_steps:
        facts["Scale"] += f", in steps of {scale.width / scale.n_steps:g}"
    if model.filled:
        shown = [f"{name} {count:,}" for name, count in model.filled[:_MOST_FILLED_SHOWN]]
        shown += ["..."] * (len(model.filled) > len(shown))
        n_filled = sum(count for _, count in model.filled)
        facts["Empty cells filled"] = f"{n_filled:,} ({', '.join(shown)})"
    if model.fold_risks is not None:
        facts["Iterations"] += f", chosen on {len(model.fold_risks)} held-out splits"
    if model.deselection:
        facts["Deselected"] = f"terms under {model.deselection:.2%} of the risk reduction"
    if model.precision_shift:
        facts["Precision calibrated"] = f"× {np.exp(model.precision_shift):.3f}, to held-out rows"
    r2 = r2_from_gain((model.null_risk - model.risk) / model.total_weight)
    facts["Pseudo-R² (training)"] = f"{r2:.3f}"
    if random:
        facts["Pseudo-R² (training)"] += (
            ", with groups as if new; score() on these rows uses their own effects and is higher"
        )
    if model.boundary_params:
        shown = [f"{g:.3f}" if g < np.inf else "no mass" for g in model.boundary_params.values()]
        facts["γ lower, upper, slope"] = ", ".join(shown)

    total = sum(predictor.risk_reductions.sum() for predictor in model.paths) or 1.0
    tables = {}
    for name, predictor in model.predictors.items():
        label = model.family.label(name)
        title = f"{label.title}, on the {label.scale} scale"
        if name == PHI and not predictor.bases:
            facts["Precision φ"] = f"{np.exp(predictor.intercepts[-1]):.5g}"
            continue
        count = sum(len(basis.labels) for basis, _ in predictor.selected)
        tables[f"{title}: {count} of {len(predictor.update_counts)} terms"] = _terms(
            predictor, total
        )
        if model.forced and (estimates := model.estimates(name)).names:
            kind = "robust" if np.isfinite(estimates.dfs).any() else "model-based"
            heading = f"{label.title}, forced: {kind} 95% intervals from {estimates.rows}"
            tables[heading] = _intervals(estimates)
    if random:
        counts = (
            f"{len(own.values):,} groups of {own.grouping.group.label}" for own in random.levels
        )
        tables[f"Random effects: {' in '.join(counts)}"] = _random_effects(random)
    return make_report(model.estimator_name, facts, tables)


def _terms(predictor: Predictor, total_reduction: float) -> pd.DataFrame:
    # By name, because an interaction also has a share in its lower-order terms' coefficients.
    slopes, rows, first = predictor.slopes(), dict[str, list[str]](), 0
    for basis, values in predictor.fitted:
        labels, names = basis.labels, basis.coefficient_names
        for term in np.flatnonzero(values if len(labels) > 1 else [values.any()]).tolist():
            share = predictor.risk_reductions[first + term] / total_reduction
            credit = [f"{share:.1%}", str(predictor.update_counts[first + term])]
            if isinstance(basis, Product) and basis.role != "candidate":
                credit = ["forced" if basis.role == "gaps" else basis.role, ""]
            own = [labels[term]] if len(labels) > 1 else names
            if isinstance(basis, Smooth):
                rows[labels[term]] = ["spline", *credit]
            elif not own or len(own) > _MOST_LEVELS_SHOWN:
                rows[labels[term]] = [f"{len(own)} values" if own else "1", *credit]
            else:
                values_by_name = {name: [f"{slopes[name]:.4g}", "", ""] for name in own}
                if any(coding.level is not None for key in basis.keys[-1:] for coding in key):
                    rows[labels[term]] = [_references(basis), *credit]  # Above its levels.
                else:
                    rows[own[-1]] = [values_by_name[own[-1]][0], *credit]
                rows |= {name: cells for name, cells in values_by_name.items() if name not in rows}
        first += len(labels)
    intercept = ["Intercept", f"{predictor.intercepts[-1]:.4g}", "", ""]
    table = [intercept, *([name, *cells] for name, cells in rows.items())]
    return pd.DataFrame(table, columns=["term", "coefficient", "importance", "updates"])


def _random_effects(random: RandomEffects) -> pd.DataFrame:
    table = pd.DataFrame(
        {"term": random.labels, "standard deviation": [f"{sd:.4g}" for sd in random.sds]}
    )
    for label, column in zip(random.labels, np.tril(random.correlations, -1).T, strict=True):
        if column.any():
            table[f"correlation with {label}"] = [f"{r:.3f}" if r else "" for r in column]
    return table


def _intervals(estimates: Estimates) -> pd.DataFrame:
    frame = estimates.frame(0.95).rename_axis(index="term", columns=None)
    p_values = frame["p_value"].map(lambda p: "<0.0001" if p < 1e-4 else f"{p:.4f}")
    cells = frame.map("{:.4g}".format).assign(p_value=p_values)
    return cells.mask(frame.isna(), "unknown").reset_index()


def _references(basis: Basis) -> str:
    levels = [coding.reference for coding in basis.keys[-1] if coding.reference is not None]
    return f"against {', '.join(levels)}" if levels else ""
