"""Conditional logits: choices beside xlogit, and several events beside statsmodels."""

from functools import partial

import numpy as np
import pandas as pd

import pdlogit  # noqa: F401  It registers the accessor.
from benchmarks.data import scaled
from benchmarks.timing import Case, Side

COLUMNS = [f"x{j}" for j in range(8)]


def sets_of(size, count, one_event, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(len(COLUMNS), count, size)) + rng.normal(size=(count, 1))
    eta = np.tensordot(rng.normal(0, 0.35, len(COLUMNS)), x, 1)
    if one_event:
        y = (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)[:, None] == np.arange(size)
    else:
        y = eta + rng.logistic(size=eta.shape) > 0
    frame = pd.DataFrame(dict(zip(COLUMNS, x.reshape(len(COLUMNS), -1))))
    return frame.assign(y=y.ravel().astype(int), set=frame.index // size)


def ours(frame):
    return frame.glm.logit("y ~ .", conditional_on="set").tidy().estimate.to_numpy()


def xlogit(frame):
    from xlogit import MultinomialLogit

    model, options = MultinomialLogit(), frame.groupby("set").cumcount()
    model.fit(frame[COLUMNS], frame.y, COLUMNS, alts=options, ids=frame.set, verbose=0)
    return model.coeff_


def statsmodels(frame):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    return ConditionalLogit(frame.y, frame[COLUMNS], groups=frame.set).fit(disp=0).params


def case(size, count, peer, goal, options):
    count = scaled(count, options) if count * size > 10_000 else count
    frame = sets_of(size, count, peer is xlogit, options.seed)
    sides = [Side(partial(fitter, frame), np.linalg.norm) for fitter in (ours, peer)]
    return Case(len(frame), sides[0], {peer.__name__: sides[1]}, goal, tolerance=1e-3)


CASES = {
    "choices/small": partial(case, 5, 200, xlogit, 2),
    "choices/large": partial(case, 5, 200_000, xlogit, 5),
    "panel/small": partial(case, 8, 125, statsmodels, 2),
    "panel/large": partial(case, 8, 2_500, statsmodels, 2),
}
