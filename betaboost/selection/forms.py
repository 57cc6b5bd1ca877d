"""Choose among the forms of a family, such as whether rounding alone explains a bound.

The verdict must be given the covariates: pooled over them, no outcome looks like its family. A
short pilot sums the covariates up in its predictors, and each form is fitted to those alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betaboost.engine.learners import varies
from betaboost.engine.problem import Additive, Problem, Sample, Target
from betaboost.engine.run import Run

_PILOT_ITERATIONS, _PILOT_RATE = 30, 0.5
_PRICE = 2.0  # The log-likelihood that a form must gain for each free parameter it adds.


def best_form(problem: Problem, targets: Sequence[Target]) -> int:
    """The index of the target to use. The first is the simplest."""
    if len(targets) == 1:
        return 0
    problem, sample = replace(problem, step="optimal", cyclic=False), Sample.whole(problem)
    quick = {
        name: replace(own, rate=_PILOT_RATE, start=None, refits_intercept=True)
        for name, own in problem.additives.items()
    }
    pilot = Run(replace(problem, target=targets[0], additives=quick, random=None), sample)
    links = pilot.advance(_PILOT_ITERATIONS).links
    summaries = {
        name: (link - link.mean()) / np.ptp(link)
        for name, link in links.items()
        if varies(link.min(), link.max())
    }
    # What the pilot kept constant stays so. Every other predictor may draw on all the summaries.
    free = (quick.keys() - links.keys()) | summaries.keys()
    additives = {name: Additive(forced=list(summaries.values())) for name in free}

    def price(target: Target) -> float:
        run = Run(replace(problem, target=target, additives=additives), sample)
        return run.totals["risk"][0] + _PRICE * run.objective.active.sum()

    return int(np.argmin(list(map(price, targets))))
