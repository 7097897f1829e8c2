"""The calls that make, compare and open fits."""

from __future__ import annotations

from os import PathLike
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError, warn
from pdlogit.fit import Fit
from pdlogit.fitting.collection import Collection
from pdlogit.fitting.groups import fit_groups
from pdlogit.fitting.single import fit_one
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import Source
from pdlogit.inference import nested
from pdlogit.model.options import Options
from pdlogit.model.recipe import Recipe
from pdlogit.runtime.progress import Progress
from pdlogit.runtime.threads import numerical


@numerical
def fit(
    source: Source,
    formula: str,
    family: str,
    binary: bool = False,
    /,
    *,
    context: Any = None,
    progress: bool = True,
    **keywords: Any,
) -> Fit:
    options = Options.checked(family, binary, **keywords)
    recipe, source = Recipe.of(formula, options, context, source.names), source.snapshot()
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

    Both must use the same rows, family and link. Robust errors and Firth fits are refused: use
    `drop1` on the larger fit.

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
        b.keyed({group: nested.lr_test(a.fitted[group], b.fitted[group]) for group in both})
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
    if not fits:
        raise GlmError("Name the fits to compare, as in compare(lpm=a, logit=b).")
    tables = {name: _estimates(name, given) for name, given in fits.items()}
    keys = list(dict.fromkeys(key for table in tables.values() for key in table.columns[:-2]))
    keys.sort(key=lambda key: (key == "term", key == "outcome"))
    rows: dict[tuple[Any, ...], dict[str, float]] = {}
    for name, table in tables.items():
        labels = table.reindex(columns=keys).astype(object).where(lambda frame: frame.notna(), None)
        for label, estimate, error in zip(
            labels.itertuples(index=False, name=None), table.estimate, table.std_error
        ):
            rows.setdefault(label, {}).update(
                {f"{name}_estimate": estimate, f"{name}_std_error": error}
            )
    columns = [f"{name}_{column}" for name in tables for column in ("estimate", "std_error")]
    return pd.DataFrame(list(rows), columns=keys).join(
        pd.DataFrame(list(rows.values()), columns=columns)
    )


def _estimates(name: str, given: Any) -> pd.DataFrame:
    table = given if isinstance(given, pd.DataFrame) else Fit(_results(given)).tidy()
    if not {"term", "estimate", "std_error"} <= set(table.columns):
        raise GlmError(
            f"{name} needs term, estimate and std_error. Give a fit or its marginal_effects()."
        )
    if "contrast" in table:  # Name each level's effect as its coefficient would be named.
        levels = table.contrast.str.extract(r"^(.*) [-/] ")[0]
        table = table.assign(
            term=table.term.where(
                levels.isna(), table.term.astype(str) + "[T." + levels.fillna("") + "]"
            )
        )
    keys = list(table.columns[: list(table.columns).index("term") + 1])
    if table.duplicated(keys).any():
        raise GlmError(f"{name} has several rows for one term. Keep one row for each.")
    return table[[*keys, "estimate", "std_error"]]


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
