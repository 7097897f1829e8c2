"""Confusion tables, scores, ROC curves and calibration."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import critical
from pdlogit.errors import GlmError, NoRowsError
from pdlogit.evaluation.scores import Scored, Scores
from pdlogit.frame.crosstab import as_counts, labelled
from pdlogit.prediction.means import classes
from pdlogit.runtime.parts import Parts
from pdlogit.runtime.ranks import Ranked, distinct, quantiles, ranked
from pdlogit.validation import choice

_NORMALIZE = {None: None, "predicted": "row", "observed": "column"} | {
    w: w for w in ("row", "column", "all")
}


def _counts(scored: Scored, threshold: float) -> Array:
    """Predicted by observed."""
    size, is_binary, slack = len(scored.labels), scored.is_binary, scored.slack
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
    nearest = np.rint(counts)
    return nearest if np.allclose(counts, nearest, 1e-12, 0) else counts


def confusion(
    scored: Scored,
    threshold: float,
    margins: bool = False,
    normalize: Any = None,
    among: tuple[Any, ...] = (),
) -> Any:
    """`among` are the labels of all groups, of which this one may lack some."""
    choice("normalize", normalize, _NORMALIZE)
    labels = among if {*scored.labels} < {*among} else scored.labels
    counts, places = np.zeros((len(labels),) * 2), [labels.index(label) for label in scored.labels]
    counts[np.ix_(places, places)] = _counts(scored, threshold)
    return labelled(counts, [labels] * 2, ("predicted", "observed"), margins, _NORMALIZE[normalize])


def by_outcome(scored: Scored, function: Callable[[Parts[Scores]], Table]) -> Table:
    """A binary table, or one for each outcome against the rest."""
    if scored.is_binary:
        return function(scored.parts)
    tables = [
        function(scored.parts.map(lambda scores, k=k: scores.against_the_rest(k)))  # type: ignore[misc]
        for k in range(len(scored.labels))
    ]
    sizes = [len(next(iter(table.values()))) for table in tables]
    outcomes = [label for label, size in zip(scored.labels, sizes) for _ in range(size)]
    return {"outcome": outcomes} | {n: np.concatenate([t[n] for t in tables]) for n in tables[0]}


def _sides(scores: Scores) -> tuple[Array, Array]:
    """Each prediction, with the weights of its non-events and events."""
    return scores.p, scores.weighted(np.stack([1.0 - scores.y, scores.y]))


def _ranking(parts: Parts[Scores], slack: float) -> Table:
    def summarise(run: Ranked) -> tuple[float, float]:
        below = (np.cumsum(run.sums, axis=1) + run.before[:, None]) / run.totals[:, None]
        others, events = run.sums / run.totals[:, None]
        return float(events @ (below[0] - others / 2)), float(
            abs(below[0] - below[1]).max(initial=0)
        )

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


def metrics(scored: Scored, threshold: float) -> Table:
    """Among several outcomes, rates are means over each outcome against the rest."""
    counts = _counts(scored, threshold)
    total, hits, guessed, seen = (
        counts.sum(),
        counts.diagonal(),
        counts.sum(axis=1),
        counts.sum(axis=0),
    )
    accuracy, chance = hits.sum() / total, (guessed / total) @ (seen / total)
    spreads = [1 - (side / total) @ (side / total) for side in (guessed, seen)]
    clear = total - guessed - seen + hits

    def rate(values: Array) -> float:
        if scored.is_binary:
            return float(values[1])
        return float(np.nan_to_num(values[guessed + seen > 0]).mean())

    row: dict[str, Any] = {}
    if scored.is_binary:
        cells = counts if (counts % 1).any() else counts.astype(np.int64)
        row = {"tp": cells[1, 1], "fp": cells[1, 0], "fn": cells[0, 1], "tn": cells[0, 0]}
    row |= {
        "accuracy": accuracy,
        "sensitivity": rate(hits / seen),
        "specificity": rate(clear / (total - seen)),
        "precision": rate(hits / guessed),
        "npv": rate(clear / (total - guessed)),
        "f1": rate(2 * hits / (guessed + seen)),
        "mcc": (accuracy - chance) / np.sqrt(spreads[0] * spreads[1])
        if min(spreads) > 0
        else np.nan,
        "kappa": (accuracy - chance) / (1 - chance),
    } | dict.fromkeys(("auc", "gini", "ks", "log_loss", "brier"), np.nan)
    if scored.has_probabilities:
        ranking = by_outcome(scored, lambda parts: _ranking(parts, scored.slack))
        present = seen[1:] > 0 if scored.is_binary else seen > 0
        for name in ("auc", "gini", "ks"):
            row[name] = (
                np.asarray(ranking[name])[present].mean() if (seen > 0).sum() > 1 else np.nan
            )
        row["log_loss"], row["brier"] = scored.parts.reduce(_losses) / total
    return {name: np.array([value]) for name, value in row.items()}


def roc(scored: Scored) -> Table:
    """From a threshold that nothing reaches down to one that everything does."""

    def curve(parts: Parts[Scores]) -> Table:
        values, sums = distinct(*_sides(parts.whole("roc")), scored.slack)
        passed = np.zeros((2, len(values) + 1))
        np.cumsum(sums[:, ::-1], axis=1, out=passed[:, 1:])
        others, events = passed
        return {
            "threshold": np.append(np.inf, values[::-1]),
            "sensitivity": events / events[-1],
            "specificity": 1 - others / others[-1],
            "precision": events / (events + others),
        }

    return by_outcome(scored, curve)


def quantile_edges(parts: Parts[tuple[Array, Array | None]], bins: int) -> Array:
    """Ties merge bins, but a least value that fills a bin keeps it to itself."""
    edges = quantiles(parts, np.linspace(0, 1, bins + 1))
    return np.append(edges[0], np.unique(edges[1:]))


def bins_of(edges: Array, values: Array) -> Array:
    """Bins are closed on the right, and the first also on the left."""
    if len(edges) > 32:
        return np.searchsorted(edges[1:-1], values)
    codes = np.zeros(len(values), np.int8)
    for edge in edges[1:-1]:  # Quicker than a search, which cannot predict its branches.
        codes += values > edge
    return codes


def binned(parts: Parts[Scores], bins: int, slack: float) -> Array:
    """For each filled quantile bin of the predictions: weight, events, expected, squared weight."""
    if not parts.reduce(lambda scores: len(scores.y)):
        raise NoRowsError
    edges = quantile_edges(parts.map(lambda scores: (scores.p, scores.repeats)), bins)
    edges += slack * abs(edges)

    def count(scores: Scores) -> Array:
        codes = bins_of(edges, scores.p).astype(np.intp)
        quantities = [scores.w, scores.weighted(scores.y), scores.weighted(scores.p)]
        if scores.w is not scores.repeats and scores.w is not None:
            quantities.append(scores.w**2 / (1 if scores.repeats is None else scores.repeats))
        sums = [np.bincount(codes, quantity, len(edges)) for quantity in quantities]
        return np.array([*sums, sums[0]][:4])

    sums = parts.reduce(count)
    return sums[:, sums[0] > 0]


def calibration(scored: Scored, bins: int, weights_are_counts: bool) -> Table:
    """With Wilson's 95% interval for each observed share."""

    def table(parts: Parts[Scores]) -> Table:
        total, events, expected, squares = binned(parts, bins, scored.slack)
        size = total if weights_are_counts else total**2 / squares
        share, z = events / total, critical(0.95, np.inf)
        centre = share + z * z / (2 * size)
        reach = z * np.sqrt(np.maximum(share * (1 - share), 0) / size + (z / (2 * size)) ** 2)
        low, high = ((centre + sign * reach) / (1 + z * z / size) for sign in (-1, 1))
        return {
            "bin": np.arange(1, len(total) + 1),
            "n": as_counts(total),
            "observed": share,
            "fitted": expected / total,
            "conf_low": np.clip(low, 0, share),
            "conf_high": np.clip(high, share, 1),
        }

    return by_outcome(scored, table)
