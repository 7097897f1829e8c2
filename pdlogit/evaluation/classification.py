"""Scores of predicted labels and probabilities: confusion tables, rates, areas and costs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError, NoRowsError
from pdlogit.evaluation.coverage import whole_if_near
from pdlogit.evaluation.scores import Scored, Scores, by_outcome
from pdlogit.frame.crosstab import labelled
from pdlogit.prediction.means import classes
from pdlogit.runtime.parts import Parts
from pdlogit.runtime.ranks import Ranked, distinct, ranked
from pdlogit.validation import choice, fraction

_NORMALIZE = {None: None, "predicted": "row", "observed": "column"} | {
    w: w for w in ("row", "column", "all")
}


def checked_threshold(threshold: float) -> float:
    """As it was typed, if it is a narrow float. Infinity, the first of `roc`, predicts no event."""
    if not (isinstance(threshold, float) and threshold == np.inf):
        fraction("threshold", threshold, ends=True)
    return float(str(threshold) if isinstance(threshold, np.floating) else threshold)


def _counts(scored: Scored, threshold: float) -> Array:
    """Predicted by observed."""
    size, is_binary, slack = len(scored.labels), scored.kind == "binary", scored.slack
    has_probabilities = scored.has_probabilities
    if not has_probabilities and threshold != 0.5:
        raise GlmError("The predictions are labels, so a threshold does not apply. Leave it out.")

    def count(scores: Scores) -> Array:
        if not is_binary:
            guess = classes(scores.p, threshold) if has_probabilities else scores.p
            cells = guess.astype(np.intp) * size + scores.y
            return np.bincount(cells, scores.w, size * size).reshape(size, size).astype(float)
        alarm, events = scores.p >= threshold - 10 * slack, scores.weighted(scores.y)
        if scores.w is None and events.dtype.kind != "f":
            rows, found = len(alarm), np.count_nonzero(alarm & (events > 0))
            alarms, total = np.count_nonzero(alarm), np.count_nonzero(events)
            return np.array(
                [[rows - alarms - total + found, total - found], [alarms - found, found]], float
            )
        others = scores.weighted(1.0 - scores.y)
        return np.array([[others @ side, events @ side] for side in (1.0 - alarm, 1.0 * alarm)])

    counts = scored.parts.reduce(count)
    if not counts.any():
        raise NoRowsError
    return whole_if_near(counts)


def confusion(
    scored: Scored,
    threshold: float,
    margins: bool = False,
    normalize: str | None = None,
    among: tuple[Any, ...] = (),
) -> pd.DataFrame:
    """`among` are the labels of all groups, of which this one may lack some."""
    choice("normalize", normalize, _NORMALIZE)
    labels = among if {*scored.labels} < {*among} else scored.labels
    counts, places = np.zeros((len(labels),) * 2), [labels.index(label) for label in scored.labels]
    counts[np.ix_(places, places)] = _counts(scored, threshold)
    axes, within = ("predicted", "observed"), _NORMALIZE[normalize]
    return pd.DataFrame(labelled(counts, [labels] * 2, axes, margins, within))


def _sides(scores: Scores) -> tuple[Array, Array]:
    """Each prediction, with the weights of its non-events and events."""
    return scores.p, scores.weighted(np.stack([1.0 - scores.y, scores.y]))


def _ranking(parts: Parts[Scores], slack: float) -> Table:
    """Mann and Whitney's area, with ties as halves, and Kolmogorov and Smirnov's distance."""

    def summarise(run: Ranked) -> tuple[float, float]:
        below = (np.cumsum(run.sums, axis=1) + run.before[:, None]) / run.totals[:, None]
        others, events = run.sums / run.totals[:, None]
        distance = abs(below[0] - below[1]).max(initial=0)
        return float(events @ (below[0] - others / 2)), float(distance)

    auc, ks = ranked(
        parts.map(_sides), summarise, lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1])), slack
    )
    return {"auc": [auc], "gini": [2 * auc - 1], "ks": [ks]}


def _losses(scores: Scores) -> Array:
    y, p = scores.y, scores.p
    if p.ndim == 2:
        chance = p[y, np.arange(len(y))]
        losses = -np.log(chance), (p * p).sum(axis=0) - 2 * chance + 1
    elif y.dtype.kind == "f":
        both = np.where(y > 0, y * np.log(p), 0) + np.where(y < 1, (1 - y) * np.log1p(-p), 0)
        losses = -both, y * (1 - p) ** 2 + (1 - y) * p**2
    else:
        losses = -np.log(abs((1 - y) - p)), (y - p) ** 2
    sums = np.array([scores.weighted(loss).sum() for loss in losses])
    sums[0] = sums[0] if p.min(initial=0) >= 0 and p.max(initial=1) <= 1 else np.nan
    return sums


def _rates(counts: Array, is_binary: bool) -> dict[str, float]:
    """Among several outcomes, a rate is the mean over those observed, each against the rest."""
    total, hits = counts.sum(), counts.diagonal()
    guessed, seen = counts.sum(axis=1), counts.sum(axis=0)
    clear = total - guessed - seen + hits
    accuracy, chance = hits.sum() / total, (guessed / total) @ (seen / total)
    spread = np.prod([1 - (side / total) @ (side / total) for side in (guessed, seen)])

    def rate(values: Array) -> float:
        return float(values[1] if is_binary else values[seen > 0].mean())

    def rate_of_guesses(values: Array) -> float:
        """An outcome that is never predicted earns nothing, as in scikit-learn."""
        return rate(values if is_binary else np.nan_to_num(values))

    return {
        "accuracy": accuracy,
        "sensitivity": rate(hits / seen),
        "specificity": rate(clear / (total - seen)),
        "precision": rate_of_guesses(hits / guessed),
        "npv": rate_of_guesses(clear / (total - guessed)),
        "f1": rate(2 * hits / (guessed + seen)),
        "mcc": (accuracy - chance) / np.sqrt(spread) if spread > 0 else np.nan,
        "kappa": (accuracy - chance) / (1 - chance),
    }


def metrics(scored: Scored, threshold: float) -> Table:
    counts, is_binary = _counts(scored, threshold), scored.kind == "binary"
    row: dict[str, Any] = {}
    if is_binary:
        (tn, fn), (fp, tp) = counts
        row = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    row |= _rates(counts, is_binary)
    row |= dict.fromkeys(("auc", "gini", "ks", "log_loss", "brier"), np.nan)
    if scored.has_probabilities:
        row["log_loss"], row["brier"] = scored.parts.reduce(_losses) / counts.sum()
        if np.count_nonzero(is_seen := counts.sum(axis=0) > 0) > 1:
            ranking = by_outcome(scored, lambda parts: _ranking(parts, scored.slack))
            for name in ("auc", "gini", "ks"):
                row[name] = np.asarray(ranking[name])[is_seen[is_binary:]].mean()
    return {name: np.array([value]) for name, value in row.items()} | scored.coverage.table(
        counts.sum()
    )


class _Curve(NamedTuple):
    """What reaches each threshold, from one that nothing does down to one that everything does."""

    threshold: Array
    others: Array
    events: Array

    @classmethod
    def of(cls, scores: Scores, slack: float) -> _Curve:
        if not len(scores.y):
            raise NoRowsError
        values, sums = distinct(*_sides(scores), slack)
        passed = np.zeros((2, len(values) + 1))
        np.cumsum(sums[:, ::-1], axis=1, out=passed[:, 1:])
        return cls(np.append(np.inf, values[::-1]), *passed)

    def rates(self) -> Table:
        return {
            "threshold": self.threshold,
            "sensitivity": self.events / self.events[-1],
            "specificity": 1 - self.others / self.others[-1],
            "precision": self.events / (self.events + self.others),
        }


def roc(scored: Scored) -> Table:
    return by_outcome(scored, lambda parts: _Curve.of(parts.whole("roc"), scored.slack).rates())


def thresholds(scored: Scored, cost_fp: float, cost_fn: float) -> Table:
    def table(parts: Parts[Scores]) -> Table:
        scores = parts.whole("thresholds")
        curve = _Curve.of(scores, scored.slack)
        cells = np.stack([curve.events, curve.others])
        is_unweighted = scores.w is None and scores.y.dtype.kind != "f"
        tp, fp = cells.astype(np.int64) if is_unweighted else whole_if_near(cells)
        fn = tp[-1] - tp
        cost = float(cost_fp) * fp + float(cost_fn) * fn
        return curve.rates() | {"tp": tp, "fp": fp, "fn": fn, "tn": fp[-1] - fp, "cost": cost}

    return by_outcome(scored, table)
