"""The Markdown table, a line at a time."""

import numpy as np

WIDTHS = {
    "case": 32, "rows": 11, "pdlogit": 8, "peer": 22, "peer_time": 9,
    "ratio": 6, "goal": 12, "agree": 10, "notes": 5,
}  # fmt: skip


def line(**cells):
    padded = (cells.get(name, "").replace("|", "/").ljust(width) for name, width in WIDTHS.items())
    print("|", " | ".join(padded), "|", flush=True)


def header():
    line(**{name: name.replace("_", " ") for name in WIDTHS})
    line(**{name: "-" * width for name, width in WIDTHS.items()})


def figure(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def duration(seconds):
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1e3)} ms"


def agreement(ours, theirs, tolerance):
    """By the largest difference, relative to the largest value."""
    if ours is None or theirs is None:
        return "n/a"
    ours, theirs = (np.asarray(values, float).ravel() for values in (ours, theirs))
    if ours.shape != theirs.shape:
        return "NO (shape)"
    gap = np.abs(ours - theirs).max() / (np.abs(ours).max() or 1)
    return "yes" if gap <= tolerance else f"NO ({gap:.0e})"


def row(name, case, ours, note, peers):
    """The peer shown is the fastest of those that agree, or of all if none does."""
    notes, ranked, cells = [note] if note else [], [], {}
    for peer, result in peers.items():
        if isinstance(result, Exception):
            notes.append(f"{peer} failed: {result!r:.70}")
        else:
            agree = agreement(ours.value, result.value, case.tolerance)
            ranked.append((agree.startswith("NO"), result.seconds, peer, agree))
    if ranked:
        (_, seconds, peer, agree), *others = sorted(ranked)
        ratio = ours.seconds / seconds if case.at_most else seconds / ours.seconds
        met = ratio <= case.goal if case.at_most else ratio >= case.goal
        goal = f"{'≤' if case.at_most else '≥'} {case.goal:g} {'met' if met else 'MISSED'}"
        cells = {"peer": peer, "peer_time": duration(seconds), "agree": agree}
        cells |= {"ratio": figure(ratio), "goal": goal}
        notes += [f"{p} took {duration(s)}, agree: {a}" for _, s, p, a in others if s < seconds]
    rows = f"{case.rows:,}" if case.rows else ""
    line(case=name, rows=rows, pdlogit=duration(ours.seconds), notes="; ".join(notes), **cells)
