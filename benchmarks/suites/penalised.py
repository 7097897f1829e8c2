"""Ten-fold cross-validated penalties, beside R's glmnet and adelie where they are installed.

Set RSCRIPT if Rscript is not on the path. The sides agree on the lowest cross-validated deviance.
"""

import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pdlogit  # noqa: F401
from benchmarks.data import scaled
from benchmarks.timing import Case, Side, Timed

FOLDS = 10
PENALTIES = {"lasso": 1.0, "ridge": 0.0}

GLMNET = """
suppressPackageStartupMessages(library(glmnet))
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1], stringsAsFactors = TRUE)
columns <- rows[setdiff(names(rows), c("y", "fold"))]
seconds <- system.time({
  x <- makeX(columns, sparse = any(sapply(columns, is.factor)))
  cv <- cv.glmnet(x, rows$y, family = "binomial", foldid = rows$fold + 1,
                  alpha = as.numeric(arguments[2]))
})[["elapsed"]]
cat(seconds, format(min(cv$cvm), digits = 10))
"""


def draw(rows, numbers, factors, effects, seed):
    """Each column follows the one before it, and a few have effects, as the factors do."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((numbers, rows))
    x[1:] += 0.6 * x[:-1]
    eta = rng.choice([-1.5, 1.5], effects) / effects**0.5 @ x[rng.choice(numbers, effects, False)]
    frame = pd.DataFrame(x.T).add_prefix("x")
    for place, levels in enumerate(factors):
        codes = rng.choice(levels, rows, p=rng.dirichlet(np.full(levels, 5)))
        eta += rng.normal(0, 0.4, levels)[codes]
        frame[f"g{place}"] = pd.Categorical.from_codes(codes, [f"k{k}" for k in range(levels)])
    return frame.assign(y=(eta + rng.logistic(size=rows) > 0.5) * 1, fold=np.arange(rows) % FOLDS)


def ours(frame, penalty):
    return frame.glm.logit("y ~ .", penalty=penalty, folds="fold").path().cv_deviance.min()


def glmnet(rscript, folder, l1_ratio):
    command = [rscript, folder / "cv.R", folder / "rows.csv", str(l1_ratio)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return Timed(*map(float, printed.split()))


def adelie(frame):
    """Its own cross-validation takes no given folds, so each is left out by its weights."""
    import adelie

    x, y = pd.get_dummies(frame.drop(columns=["y", "fold"]), dtype=float), frame.y.to_numpy(float)
    x = np.asfortranarray((x - x.mean()) / x.std(ddof=0))
    options = {"early_exit": False, "progress_bar": False}
    least = 1e-2 if x.shape[1] > len(y) else 1e-4
    strengths = adelie.grpnet(x, adelie.glm.binomial(y), min_ratio=least, **options).lmdas
    deviance = 0
    for fold in range(FOLDS):
        held = frame.fold.to_numpy() == fold
        family = adelie.glm.binomial(y, weights=~held / (~held).sum())
        state = adelie.grpnet(x, family, lmda_path=strengths, **options)
        eta = state.betas @ x[held].T + state.intercepts[:, None]
        deviance += 2 * np.logaddexp(0, eta * (1 - 2 * y[held])).sum(axis=1)
    return deviance.min() / len(y)


@contextmanager
def case(penalty, rows, shape, goal, options):
    rows = scaled(rows, options) if rows > 10_000 else rows
    frame, peers = draw(rows, *shape, options.seed), {}
    with TemporaryDirectory() as name:
        folder, rscript = Path(name), os.environ.get("RSCRIPT") or shutil.which("Rscript")
        if rscript and not options.no_peers:
            frame.to_csv(folder / "rows.csv", index=False)
            (folder / "cv.R").write_text(GLMNET)
            peers["glmnet"] = Side(partial(glmnet, rscript, folder, PENALTIES[penalty]), float)
        if penalty == "lasso" and find_spec("adelie"):
            peers["adelie"] = Side(partial(adelie, frame), float)
        yield Case(rows, Side(partial(ours, frame, penalty), float), peers, goal, tolerance=5e-3)


CASES = {
    "lasso/small": partial(case, "lasso", 2_000, (30, [5, 7], 6), 2),
    "lasso/tall": partial(case, "lasso", 100_000, (40, [6, 25, 100], 10), 5),
    "lasso/wide": partial(case, "lasso", 500, (5_000, [], 10), 2),
    "ridge/typical": partial(case, "ridge", 8_000, (60, [3, 5, 8, 12, 50], 25), 5),
    "ridge/wide": partial(case, "ridge", 500, (5_000, [], 500), 2),
    "ridge/many_levels": partial(case, "ridge", 200_000, (5, [20_000], 5), 2),
}
