"""The calls that make tables of several fits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError, warn
from pdlogit.fit.base import Fitted
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import Source
from pdlogit.messages import shown
from pdlogit.model.options import Options
from pdlogit.model.recipe import Recipe
from pdlogit.runtime.threads import numerical
from pdlogit.validation import flag, fraction


@numerical
def regression_table(
    fits: Mapping[Any, Fitted | pd.DataFrame],
    *,
    exponentiate: bool | None = None,
    cells: str = "{estimate} ({conf_low}, {conf_high})",
    digits: int = 2,
    labels: Mapping[Any, Any] | None = None,
) -> pd.DataFrame:
    """Fits side by side as a DataFrame of text, for `to_latex`, `to_html` or `to_excel`.

    `fits` maps a heading to a fit, a screen or a table of effects. A column shows ratios where
    its link gives them, unless `exponentiate=False`. `cells` may use `estimate`, `std_error`,
    `statistic`, `p_value`, `conf_low`, `conf_high` and `stars`. `labels` renames variables, and
    levels by (variable, level).

    >>> fit = students.glm.logit("passed ~ hours")
    >>> table = pdlogit.regression_table({"Passing": fit}, labels={"hours": "Hours of study"})
    >>> table.head(2)
                         Passing: odds ratio
    variable       level
    Hours of study        4.50 (1.31, 15.44)
    N                                     20
    """
    from pdlogit.report import regression_table as tables
    from pdlogit.report.cells import Cells

    if not isinstance(fits, Mapping) or not fits:
        raise GlmError("fits maps each heading to a fit, as in {'Crude': a, 'Adjusted': b}.")
    for heading, fit in fits.items():
        if not isinstance(fit, Fitted | pd.DataFrame):
            raise GlmError(
                f"{shown(heading)} is a {type(fit).__name__}. Give a fit, or a table such as "
                "marginal_effects() or screen()."
            )
    if exponentiate is not None:
        flag("exponentiate", exponentiate)
    held = {name: fit._results if isinstance(fit, Fitted) else fit for name, fit in fits.items()}
    return tables.regression_table(held, exponentiate, Cells(cells, digits), labels)


@numerical
def screen(
    source: Source,
    formula: str,
    family: str,
    *,
    conf_level: float,
    exponentiate: bool,
    context: Any = None,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    from pdlogit.inference import screen as screening
    from pdlogit.report import metadata

    fraction("conf_level", conf_level)
    flag("exponentiate", exponentiate)
    recipe = Recipe.of(formula, Options.checked(family, **options), context, source)
    table, results, notices = screening.screen(recipe, source, conf_level, exponentiate, progress)
    for notice in notices:
        warn(notice)
    return metadata.of_coefficients(frame_of(table), results, conf_level, exponentiate)
