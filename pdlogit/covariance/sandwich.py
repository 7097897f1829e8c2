"""Robust and clustered covariances: the inverse information on each side of the scores' meat.

V = H^-1 M H^-1, where H is the information and M the sum of u u' over the units' scores u, both p
by p. For n rows, HC1 multiplies V by n / (n - p), and HC2 and HC3 divide each u u' by 1 - h and by
its square, for the leverage h. For G clusters V is multiplied by G / (G - 1), and with two columns
it is V_a + V_b - V_ab, the last from their pairs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pdlogit.covariance import support
from pdlogit.covariance.kind import CovarianceKind
from pdlogit.covariance.scores import Meat, Scores
from pdlogit.covariance.units import Units
from pdlogit.errors import GlmError
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.messages import counted, listed, shown
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.uncertainty import Uncertainty

MAX_TWO_WAY = 6_000  # Coefficients. Setting negative eigenvalues to zero needs the whole matrix.
_FEW_CLUSTERS = 10  # Below this, 95% intervals cover far less, even with t.
_FEW_SPARE_ROWS = 10  # Rows beyond the rank. Fewer leave as little to go on as few clusters.


def sandwich(inverse: Covariance, meat: Meat) -> Covariance:
    """(F F' + E) M (F F' + E), in factored form."""
    if inverse.local is None:
        return Covariance(inverse.factor, meat.whitened)
    diagonal, same = inverse.local @ inverse.local.T, np.eye(len(meat.whitened))
    core = np.block([[meat.whitened, same], [same, 0 * same]])
    root = sparse.csr_array(sparse.hstack(meat.roots))
    return Covariance(np.hstack([inverse.factor, diagonal @ meat.crossed]), core, diagonal @ root)


def unsupported(
    scores: Scores, meat: Meat, dispersion: float, marked: Callable[[], Data]
) -> Covariance | None:
    if not np.isfinite(meat.whitened).all() or scores.is_supported(meat, dispersion):
        return None
    return scores.unsupported(marked())


def few_clusters(count: float, noun: str) -> tuple[str, ...]:
    if count >= _FEW_CLUSTERS:
        return ()
    return (
        f"The errors rest on only {counted(count, noun)}, so intervals may be far too "
        "narrow. Use finer clusters if those are independent.",
    )


@dataclass(frozen=True)
class Robust(CovarianceKind):
    """White's sandwich, with MacKinnon and White's corrections HC1 to HC3."""

    name: str

    def uncertainty(
        self, model: Model, frame: ModelFrame, scores: Scores, plain: Uncertainty
    ) -> Uncertainty:
        meat = scores.meat(frame.data, {"HC2": 0.5, "HC3": 1.0}.get(self.name, 0.0))
        covariance, spare = sandwich(scores.inverse, meat), frame.nobs - scores.estimate.rank
        if self.name == "HC1":
            covariance = covariance.scaled(frame.nobs / spare if spare > 0 else np.nan)
        caution = (
            f"Robust errors rest on the residuals, which have only {counted(spare, 'degree')} of "
            "freedom, so intervals may be far too narrow. Use fewer terms."
        )
        marked = partial(support.marked_rows, frame.data)
        return replace(
            plain,
            covariance=covariance,
            description=f"robust ({self.name})",
            doubts=(caution,) if spare < _FEW_SPARE_ROWS else (),
            unsupported=unsupported(scores, meat, plain.dispersion, marked),
        )


@dataclass(frozen=True)
class Clustered(CovarianceKind):
    """Liang and Zeger's sandwich. For two columns, that of Cameron, Gelbach and Miller."""

    names: tuple[Any, ...]

    def uncertainty(
        self, model: Model, frame: ModelFrame, scores: Scores, plain: Uncertainty
    ) -> Uncertainty:
        if len(self.names) == 2 and (size := len(scores.inverse.factor)) > MAX_TWO_WAY:
            raise GlmError(
                f"Two-way clusters allow {MAX_TWO_WAY:,} coefficients, and the model has "
                f"{size:,}. Cluster by one column."
            )
        ways = [
            _one_way(Units(model, frame, (name,)), scores, plain.dispersion) for name in self.names
        ]
        count, covariance = min(way.clusters for way in ways), ways[0].covariance
        if len(ways) == 2:
            pairs, meat = Units(model, frame, self.names).meat(scores)
            both = sandwich(scores.inverse, meat).scaled(pairs / (pairs - 1))
            matrix = covariance.matrix() + ways[1].covariance.matrix() - both.matrix()
            covariance = Covariance(np.eye(len(matrix)), scores.positive_part(matrix))
        found = [way.unsupported for way in ways if way.unsupported is not None]
        return replace(
            plain,
            covariance=covariance,
            df=count - 1,
            clusters=count,
            description=f"clustered by {listed(self.names)} ({counted(count, 'cluster')})",
            doubts=few_clusters(count, "cluster"),
            unsupported=reduce(Covariance.plus, found) if found else None,
        )


class _Way(NamedTuple):
    clusters: int
    covariance: Covariance
    unsupported: Covariance | None


def _one_way(units: Units, scores: Scores, dispersion: float) -> _Way:
    count, meat = units.meat(scores)
    if count < 2:
        raise GlmError(
            f"{shown(units.names[0])} makes one cluster, and errors need several. Use another."
        )
    covariance = sandwich(scores.inverse, meat).scaled(count / (count - 1))
    return _Way(count, covariance, unsupported(scores, meat, dispersion, units.marked))
