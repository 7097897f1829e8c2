"""The options of a fit, checked against each other before any row is read."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from typing import Any

from pdlogit.errors import GlmError
from pdlogit.families import FAMILIES, Family
from pdlogit.families.links import LINKS
from pdlogit.frame.columns import name_list
from pdlogit.validation import choice

COVARIANCES = ("model", "HC0", "HC1", "HC2", "HC3")
_LISTS = ("cluster", "by", "unpenalized")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The fitting calls document each. An estimator checks the values of those that are its own."""

    family: str
    link: str
    binary: bool = False  # Whether the response must be binary, as that of `lpm` must.
    weights: Any = None
    weight_type: str = "precision"
    offset: Any = None
    exposure: Any = None
    missing: str = "drop"
    by: tuple[Any, ...] = ()
    # The covariance
    cov: str = "model"  # One of COVARIANCES, or "cluster".
    cluster: tuple[Any, ...] = ()
    strata: Any = None
    fpc: Any = None
    subset: Any = None
    # Those that a family declares
    event: Any = None
    baseline: Any = None
    power: float | None = None
    # Those that choose or tune an estimator
    method: str = "mle"
    penalty: str | None = None
    l1_ratio: float | None = None
    strength: float | str | None = None
    folds: Any = None
    unpenalized: tuple[Any, ...] = ()
    conditional_on: Any = None
    quadrature: int | None = None

    @classmethod
    def checked(cls, family: str, binary: bool = False, **given: Any) -> Options:
        choice("family", family, FAMILIES)
        kind = FAMILIES[family]
        given |= {name: tuple(name_list(given.get(name))) for name in _LISTS}
        _check_hashable(given)
        link, cov = given.pop("link", None), given.pop("cov", None)
        choice("cov", "model" if cov is None else cov, COVARIANCES)
        is_sampling = given.get("weight_type") == "sampling"
        if given["cluster"] and cov is not None:
            raise GlmError("cluster takes the place of cov. Give only one of them.")
        options = cls(
            family=family,
            link=kind.links[0] if link is None else link,
            binary=binary or kind.response == "binary" or given.get("event") is not None,
            cov="cluster" if given["cluster"] else cov or ("HC1" if is_sampling else "model"),
            **given,
        )
        choice(f"For the {family} family, link", options.link, kind.links)
        choice("weight_type", options.weight_type, ("precision", "frequency", "sampling"))
        choice("method", options.method, ("mle", "firth"))
        choice("missing", options.missing, ("drop", "fill"))
        if options.has_design and cov is not None:
            raise GlmError("strata, fpc and subset give the design's own errors. Leave cov out.")
        options._check_family_options()
        options._check_conflicts()
        return options

    def _check_family_options(self) -> None:
        for name in self.given:
            owners = [other for other, kind in FAMILIES.items() if name in kind.options]
            if owners and self.family not in owners:
                hint = f"Its own is {self.kind.options[0]}." if self.kind.options else ""
                raise GlmError(
                    f"{name} is for {' and '.join(owners)} fits, not for the {self.family} family. "
                    f"Leave it out. {hint}".strip()
                )

    def _check_conflicts(self) -> None:
        is_sampling = self.weight_type == "sampling"
        has_leverage = self.kind.response in ("binary", "number")
        for conflict, message in (
            (
                self.weights is None and self.weight_type != "precision",
                "weight_type needs weights. Name them.",
            ),
            (
                self.has_design and not is_sampling,
                "strata, fpc and subset describe a survey. Add weights and weight_type='sampling', "
                "or filter the frame if it is no survey.",
            ),
            (
                self.has_design and bool(self.by),
                "by= would cut the survey's design into pieces. Fit each group with subset=.",
            ),
            (
                self.has_design and len(self.cluster) > 1,
                "In a survey, cluster is the one column of first-stage units. Keep that.",
            ),
            (len(self.cluster) > 2, "cluster takes one or two columns. Keep the coarsest."),
            (
                len({*self.cluster}) < len(self.cluster),
                "cluster names a column twice. Name it once.",
            ),
            (len({*self.by}) < len(self.by), "by names a column twice. Name it once."),
            (
                is_sampling and self.cov == "model",
                "cov='model' is wrong for sampling weights. Leave cov out, or use cluster.",
            ),
            (
                self.cov in ("HC2", "HC3") and not has_leverage,
                f"cov={self.cov!r} needs leverages, which {self.family} fits lack. "
                "Use 'HC0' or 'HC1'.",
            ),
            (
                self.exposure is not None and not self.models_rate,
                f"exposure multiplies a rate, which the {self.link} link lacks. Use offset.",
            ),
        ):
            if conflict:
                raise GlmError(message)

    @cached_property
    def given(self) -> list[str]:
        """The options that are not at their defaults."""
        changed = [
            name for name, default in _DEFAULTS.items() if getattr(self, name) is not default
        ]
        return [name for name in changed if _differs(getattr(self, name), _DEFAULTS[name])]

    @property
    def kind(self) -> type[Family]:
        return FAMILIES[self.family]

    @property
    def models_rate(self) -> bool:
        """Whether an exposure multiplies what is modelled."""
        return LINKS[self.link].is_log_rate

    @property
    def is_penalised(self) -> bool:
        """For reading rows, which comes before there is an estimator to ask."""
        return self.penalty is not None

    @property
    def has_design(self) -> bool:
        """Whether the errors are those of a survey's design."""
        return self.strata is not None or self.fpc is not None or self.subset is not None

    @property
    def sets(self) -> tuple[Any, ...]:
        """The column, if there is one, that says which other rows a row's prediction depends on."""
        return () if self.conditional_on is None else (self.conditional_on,)

    @property
    def units(self) -> tuple[Any, ...]:
        """Columns of labels that tie rows together. A row that lacks one is incomplete."""
        return (*self.cluster, *self.sets, *(() if self.strata is None else (self.strata,)))

    @property
    def columns(self) -> list[Any]:
        """All that the options name. A dot in the formula leaves them out."""
        folds = None if isinstance(self.folds, Integral) else self.folds
        named = (self.weights, self.offset, self.exposure, self.fpc, self.subset, folds)
        return [*(name for name in named if name is not None), *self.units, *self.by]


_DEFAULTS = {
    f.name: f.default for f in fields(Options) if f.name not in ("family", "link", "binary")
}


def _differs(value: Any, default: Any) -> bool:
    return value is not None if default is None else bool(value != default)


def _check_hashable(given: dict[str, Any]) -> None:
    for name, value in given.items():
        for item in value if name in _LISTS else [value]:
            if item is not None and not isinstance(item, Hashable):
                raise GlmError(
                    f"{name} takes a column's name or one value, not a {type(item).__name__}. "
                    "Add the values to the frame with assign(), and give their name."
                )
