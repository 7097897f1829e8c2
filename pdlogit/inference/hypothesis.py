"""The text of a linear hypothesis as a matrix of weights and a vector of targets."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.messages import shown, suggestion

_NUMBER = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?(?![\w.])"


@lru_cache(maxsize=256)
def _parsed(spec: str, count: int) -> Any:
    from formulaic.utils.constraints import LinearConstraints

    return LinearConstraints.from_spec(spec, [f"b{place}" for place in range(count)])


def constraints(hypothesis: Any, names: list[str]) -> tuple[Array, Array]:
    """Names may hold any character, so formulaic reads the text with placeholders for them."""
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if (
        not isinstance(texts, list | tuple)
        or not texts
        or not all(isinstance(t, str) for t in texts)
    ):
        raise GlmError(
            "A hypothesis is text such as 'x = 1', or a list such as ['a = b', 'c = 0']."
        )
    rows, targets = [], []
    for text in texts:
        present = sorted((name for name in names if name in text), key=len, reverse=True)
        known = "|".join(map(re.escape, present)) or "(?!)"
        token = re.compile(
            rf"`?({known})`?(?![\w.\[(:|])|({_NUMBER})|(==|[-+*/()=,])|([^\s=+*/,-]+)"
        )
        used: dict[str, str] = {}
        plain = []
        for name, number, symbol, stray in token.findall(text):
            if stray:
                raise GlmError(
                    f"There is no coefficient {shown(stray)}. {suggestion(stray, names)}"
                )
            if name:
                plain.append(used.setdefault(name, f"b{len(used)}"))
            else:
                plain.append(symbol[:1] or np.format_float_positional(float(number), trim="0"))
        spec = re.sub(r"(^|[=,]) ?([-+])", r"\1 0.0 \2", _unchained(" ".join(plain)))
        try:
            parsed = _parsed(spec, len(used))
        except Exception as error:  # formulaic raises many kinds.
            raise GlmError(
                f"{shown(text)} is not a linear constraint. Write one such as 'a - 2 * b = 1'."
            ) from error
        matrix = np.asarray(parsed.constraint_matrix, float)
        if not matrix.size or not matrix.any(axis=1).all():
            raise GlmError(f"{shown(text)} constrains no coefficient. Write one such as 'x = 1'.")
        rows.append(np.zeros((len(matrix), len(names))))
        rows[-1][:, [names.index(name) for name in used]] = matrix
        targets.append(np.ravel(parsed.constraint_values))
    return np.vstack(rows), np.concatenate(targets)


def _unchained(spec: str) -> str:
    """`a = b = 0` says that a = b and that b = 0."""
    pairs = []
    for constraint in spec.split(","):
        sides = [side.strip() for side in constraint.split("=")]
        if len(sides) == 2 and "b" not in sides[0]:  # So that `1 = a` estimates a, not -a.
            sides.reverse()
        pairs += [" = ".join(pair) for pair in pairwise(sides)] or sides
    return ",".join(pairs)
