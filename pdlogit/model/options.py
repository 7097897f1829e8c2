"""The options of a fit, checked against each other before any row is read."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from pdlogit.errors import GlmError
from pdlogit.families import FAMILIES, Family
from pdlogit.frame.columns import name_list
from pdlogit.validation import choice

COVARIANCES = ("model", "HC0", "HC1", "HC2", "HC3")
FIRTH = (("binomial", "logit"), ("poisson", "log"))


@dataclass(frozen=True)
class Options:
    family: str
    link: str
    binary: bool  # Whether the response must be binary, as a linear probability model's must.
    weights: Any
    weight_type: str
    offset: Any
    exposure: Any
    cov: str  # One of COVARIANCES, or "cluster".
    cluster: tuple[Any, ...]
    by: tuple[Any, ...]
    event: Any
    baseline: Any
    method: str

    @classmethod
    def checked(
        cls,
        family: str,
        binary: bool = False,
        *,
        link: str | None = None,
        weights: Any = None,
        weight_type: str = "precision",
        offset: Any = None,
        exposure: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        by: Any = None,
        event: Any = None,
        baseline: Any = None,
        method: str = "mle",
    ) -> Options:
        choice("family", family, FAMILIES)
        kind = FAMILIES[family]
        link = kind.links[0] if link is None else link
        choice(f"For the {family} family, link", link, kind.links)
        choice("weight_type", weight_type, ("precision", "frequency", "sampling"))
        choice("cov", "model" if cov is None else cov, COVARIANCES)
        choice("method", method, ("mle", "firth"))
        clusters, keys = tuple(name_list(cluster)), tuple(name_list(by))
        names = (weights, offset, exposure, *clusters, *keys, event, baseline)
        if stray := [type(name).__name__ for name in names if not isinstance(name, Hashable)]:
            raise GlmError(
                f"Options take a column's name or a label, not a {stray[0]}. "
                "Add the values to the frame with assign(), and give their name."
            )
        several = kind.response in ("outcomes", "ordered")
        is_sampling = weight_type == "sampling"
        for conflict, message in (
            (
                weights is None and weight_type != "precision",
                "weight_type needs weights. Name them.",
            ),
            (
                clusters and cov is not None,
                "cluster takes the place of cov. Give only one of them.",
            ),
            (len(clusters) > 2, "cluster takes one or two columns. Keep the coarsest."),
            (len({*clusters}) < len(clusters), "cluster names a column twice. Name it once."),
            (len({*keys}) < len(keys), "by names a column twice. Name it once."),
            (
                is_sampling and cov == "model",
                "cov='model' is wrong for sampling weights. Leave cov out, or use cluster.",
            ),
            (
                several and cov in ("HC2", "HC3"),
                f"cov={cov!r} needs leverages, which {family} fits lack. Use 'HC0' or 'HC1'.",
            ),
            (
                baseline is not None and family != "multinomial",
                "baseline is for multinomial fits. For a binary response, use event.",
            ),
            (
                event is not None and kind.response != "binary" and family != "gaussian",
                f"event is for a binary response, not for the {family} family. Leave it out.",
            ),
            (
                exposure is not None and link not in ("log", "cloglog"),
                f"exposure multiplies a rate, which the {link} link lacks. Use offset instead.",
            ),
            (
                method == "firth" and (family, link) not in FIRTH,
                "method='firth' is for logit and log-Poisson fits. Use one of those, or 'mle'.",
            ),
        ):
            if conflict:
                raise GlmError(message)
        cov = "cluster" if clusters else cov or ("HC1" if is_sampling else "model")
        binary = binary or kind.response == "binary" or event is not None
        return cls(
            *(family, link, binary, weights, weight_type, offset, exposure, cov, clusters, keys),
            *(event, baseline, method),
        )

    @property
    def kind(self) -> type[Family]:
        return FAMILIES[self.family]

    @property
    def columns(self) -> list[Any]:
        named = (self.weights, self.offset, self.exposure)
        return [*(name for name in named if name is not None), *self.cluster, *self.by]
