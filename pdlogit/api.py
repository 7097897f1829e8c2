"""The calls that make, compare and open fits."""

from __future__ import annotations

from os import PathLike
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError, warn
from pdlogit.estimators.choice import estimator_of
from pdlogit.estimators.grouped import fit_groups
from pdlogit.estimators.single import fit_one
from pdlogit.fit import Fit
from pdlogit.fit.tables import regression_table as regression_table
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import Source
from pdlogit.inference.lr_test import lr_test as likelihood_ratio_test
from pdlogit.model.options import Options
from pdlogit.model.recipe import Recipe
from pdlogit.results.collection import Collection
from pdlogit.runtime.progress import Progress
from pdlogit.runtime.threads import numerical


@numerical
def fit(
    source: Source,
    formula: str,
    family: str,
    *,
    binary: bool = False,
    context: Any = None,
    progress: bool = True,
    **keywords: Any,
) -> Fit:
    options = Options.checked(family, binary, **keywords)
    source = source.snapshot()
    recipe = Recipe.of(formula, options, context, source)
    estimator_of(recipe).check(recipe)
    if options.by:
        groups, notices = fit_groups(recipe, source, progress)
        results = Collection(groups=groups)
    else:
        with Progress(progress):
            result, notices = fit_one(recipe, source)
        results = Collection(result)
    for notice in notices:
        warn(notice)
    return Fit(results)


def _results(fit: Any) -> Collection:
    if not isinstance(fit, Fit):
        raise GlmError(f"A fit is needed, not a {type(fit).__name__}. Make one with df.glm.")
    return fit._results


@numerical
def lr_test(small: Fit, large: Fit) -> pd.DataFrame:
    """The likelihood-ratio test between two nested fits, or F if dispersion is estimated.

    Both must use the same rows, family and link, but a Poisson fit is nested in a negative
    binomial one. That test, like one of a random effect, is on the boundary, which the p-value
    allows for. Robust errors and Firth fits are refused: use `drop1` on the larger fit.

    >>> line = students.glm.logit("passed ~ hours")
    >>> curve = students.glm.logit("passed ~ poly(hours, 2)")
    >>> pdlogit.lr_test(line, curve).round(3)
       statistic  df  p_value
    0      0.012   1    0.913
    """
    a, b = _results(small), _results(large)
    keys = [
        r.groups and (r.groups.names, [r.groups.key(g) for g in range(len(r.groups.outcomes))])
        for r in (a, b)
    ]
    both = [group for group in b.fitted if group in a.fitted]
    if keys[0] != keys[1] or not both:
        raise GlmError(
            "The fits have different groups, and so different rows. Give both the same by=."
        )
    return frame_of(
        b.keyed({group: likelihood_ratio_test(a.fitted[group], b.fitted[group]) for group in both})
    )


def compare(**fits: Fit | pd.DataFrame) -> pd.DataFrame:
    """Estimates and standard errors side by side, under the names that the keywords give.

    Each value is a fit, or a table such as that of `marginal_effects()`, which puts a logit on the
    scale of a linear probability model.

    >>> lpm, logit = students.glm.lpm("passed ~ hours"), students.glm.logit("passed ~ hours")
    >>> pdlogit.compare(lpm=lpm, logit=logit.marginal_effects()).round(3)
            term  lpm_estimate  lpm_std_error  logit_estimate  logit_std_error
    0  Intercept        -0.154          0.183             NaN              NaN
    1      hours         0.235          0.058           0.191            0.018
    """
    from pdlogit.report.comparison import side_by_side

    tables = {
        n: f if isinstance(f, pd.DataFrame) else Fit(_results(f)).tidy() for n, f in fits.items()
    }
    return side_by_side(tables)


def load(path: str | PathLike[str]) -> Fit:
    """Open a fit that `save` wrote. No code from the file is run.

    It has its coefficient tables and summary, and predicts and scores the rows given as `data`.
    A call that needs the fitted rows, such as `anova`, is refused.

    >>> students.glm.logit("passed ~ hours").save("passing.json")
    >>> pdlogit.load("passing.json").predict(pd.DataFrame({"hours": [4]})).round(3).tolist()
    [0.874]
    """
    from pdlogit.storage.files import read

    return Fit(read(path))
