"""What a table of estimates holds, which its columns do not say: their scale, and their rows.

It travels in the frame's `attrs`. As JSON it costs nothing to copy, and goes into Parquet files.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import pandas as pd

from pdlogit.formula.terms import spelt
from pdlogit.report.rows import Row, coefficient_rows, lacks_references, variable_names
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result

_KEY = "pdlogit"
CONTRAST = "Contrast"
EXPONENTIAL = "exp(estimate)"  # Of what is known to be no ratio itself, or not known at all.


@dataclass(frozen=True)
class Metadata:
    """The defaults describe a table of unknown origin."""

    quantity: str = "Estimate"
    is_ratio: bool = False
    ratio_name: str | None = None  # What the estimates' exponentials are, if anything.
    conf_level: float | None = None
    nobs: float | None = None
    response: str = ""
    coefficients: dict[str, Row] = field(default_factory=dict)  # By their names in `tidy`.
    levels: dict[str, list[str]] = field(default_factory=dict)  # By factor, the reference first.
    #: The factors that a table of effects calls by the column that they are cut from.
    derived: dict[str, str] = field(default_factory=dict)
    #: The two values of numbers that are one apart. Such a contrast is an effect per unit.
    steps: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Metadata:
        fields = json.loads(frame.attrs.get(_KEY, "{}"))
        rows = {
            name: Row(tuple(variables), tuple(levels), tuple(references), is_constant)
            for name, (variables, levels, references, is_constant) in fields.pop(
                "coefficients", {}
            ).items()
        }
        return cls(**fields, coefficients=rows)

    @property
    def is_known(self) -> bool:
        return self.conf_level is not None

    def put_on(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs[_KEY] = json.dumps(vars(self))
        return frame

    def exponentiated(self) -> Metadata:
        quantity = self.ratio_name or EXPONENTIAL
        return replace(self, quantity=quantity, is_ratio=True, ratio_name=None)

    def contrasts(self) -> dict[tuple[str, str], Row]:
        """The rows of coefficients that effects answer to, by a table's term and contrast."""
        rows = {}
        for (factor, (reference, *others)), sign in product(self.levels.items(), "-/"):
            for level, term in product(others, {factor, self.derived.get(factor, factor)}):
                rows[term, f"{level} {sign} {reference}"] = Row((factor,), (level,), (reference,))
        for (number, (low, high)), sign in product(self.steps.items(), "-/"):
            rows[number, f"{high} {sign} {low}"] = Row((number,), ("",))
        return rows


def on_link_scale(result: Result, conf_level: float) -> Metadata:
    response, ratio_name = result.model.response, result.family.ratio_name
    name = response.name
    if response.kind == "binary":
        name += f" = {spelt(response.event)}"
    return Metadata(
        "Coefficient",
        ratio_name=EXPONENTIAL if ratio_name and lacks_references(result) else ratio_name,
        conf_level=float(conf_level),
        response=name,
    )


def named_rows(results: Iterable[Result]) -> dict[str, Row]:
    """A coefficient that groups set against different levels has no one reference."""
    found: dict[str, Row] = {}
    for result in {id(result.model): result for result in results}.values():
        for name, row in zip(result.labels.keys["term"], coefficient_rows(result)):
            if found.setdefault(name, row) != row:
                found[name] = row._replace(references=())
    return found


def factor_levels(results: Collection) -> dict[str, list[str]]:
    """Of each factor, in the group that has the most of them."""
    found: dict[str, list[str]] = {}
    for model in dict.fromkeys(result.model for result in results.fitted.values()):
        for variable, name in variable_names(model).items():
            if variable.levels and len(variable.levels) > len(found.get(name, ())):
                found[name] = [spelt(level) for level in variable.levels]
    return found


def _unit_steps(results: Collection) -> dict[str, list[str]]:
    """Effects that compare two values of a number have looked for them, and remembered."""
    from pdlogit.inference.margins.inputs import two_valued

    return {
        str(name): [spelt(low), spelt(high)]
        for result in results.fitted.values()
        for name, low, high in result.memory.get(two_valued.__name__) or ()
        if high - low == 1
    }


def _nobs(results: Collection) -> float:
    return float(sum(result.nobs for result in results.fitted.values()))


def of_coefficients(
    frame: pd.DataFrame, results: Sequence[Result], conf_level: float, exponentiate: bool
) -> pd.DataFrame:
    """Several fits have no one count of rows."""
    first = results[0]
    metadata = replace(
        on_link_scale(first, conf_level),
        nobs=float(first.nobs) if len(results) == 1 else None,
        coefficients=named_rows(results),
    )
    return (metadata.exponentiated() if exponentiate else metadata).put_on(frame)


def of_margins(frame: pd.DataFrame, results: Collection, conf_level: float) -> pd.DataFrame:
    is_risk = results.first.model.response.kind != "number"
    return replace(
        on_link_scale(results.first, conf_level),
        quantity="Predicted probability" if is_risk else "Predicted mean",
        ratio_name=None,
        nobs=_nobs(results),
    ).put_on(frame)


def of_effects(
    frame: pd.DataFrame, results: Collection, scale: str, conf_level: float
) -> pd.DataFrame:
    is_risk = results.first.model.response.kind != "number"
    quantity = {
        "difference": "Marginal effect",
        "ratio": "Risk ratio" if is_risk else "Ratio of means",
        "odds_ratio": "Marginal odds ratio",
    }[scale]
    return replace(
        on_link_scale(results.first, conf_level),
        quantity=quantity,
        is_ratio=scale != "difference",
        ratio_name=None,
        nobs=_nobs(results),
        levels=factor_levels(results),
        derived={
            variable.name: str(variable.expression.names[0])
            for variable in results.first.model.variables
            if variable.levels and len(variable.expression.names) == 1
        },
        steps=_unit_steps(results),
    ).put_on(frame)


def of_contrasts(
    frame: pd.DataFrame, results: Collection, exponentiate: bool, conf_level: float
) -> pd.DataFrame:
    first = results.first
    metadata = replace(
        on_link_scale(first, conf_level),
        quantity=CONTRAST,
        ratio_name=first.family.ratio_name,
        nobs=_nobs(results),
    )
    return (metadata.exponentiated() if exponentiate else metadata).put_on(frame)
