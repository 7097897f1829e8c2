"""Every family and link, beside the fastest of statsmodels' ways to fit it."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import pdlogit  # noqa: F401
from benchmarks import fitters
from benchmarks.data import Workload, small_and_large
from benchmarks.timing import Case, Side

GOAL = 3
LINKS = {
    "logit": sm.families.links.Logit(),
    "probit": sm.families.links.Probit(),
    "cloglog": sm.families.links.CLogLog(),
    "log": sm.families.links.Log(),
    "identity": sm.families.links.Identity(),
    "sqrt": sm.families.links.Sqrt(),
    "inverse": sm.families.links.InversePower(),
}
LATENT = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
BINARY, COUNT = ["logit", "probit", "cloglog", "log", "identity"], ["log", "identity", "sqrt"]
FAMILIES = {
    "binomial": (sm.families.Binomial, BINARY),
    "quasibinomial": (sm.families.Binomial, BINARY),
    "gaussian": (sm.families.Gaussian, ["identity", "log", "logit"]),
    "poisson": (sm.families.Poisson, COUNT),
    "quasipoisson": (sm.families.Poisson, COUNT),
    "negative_binomial": (sm.families.NegativeBinomial, COUNT),
    "gamma": (sm.families.Gamma, ["inverse", "log", "identity"]),
    "multinomial": (None, ["logit"]),
    "ordinal": (None, list(LATENT)),
}
# Models of their own, with the methods to try. statsmodels' GLM is tried too wherever it applies.
SPECIAL = {
    ("binomial", "logit"): (sm.Logit, ["newton"]),
    ("binomial", "probit"): (sm.Probit, ["newton"]),
    ("gaussian", "identity"): (sm.OLS, ["pinv", "qr"]),
    ("poisson", "log"): (sm.Poisson, ["newton"]),
    ("negative_binomial", "log"): (sm.NegativeBinomial, ["newton", "bfgs"]),
    ("multinomial", "logit"): (sm.MNLogit, ["newton"]),
} | {("ordinal", link): (OrderedModel, ["bfgs", "lbfgs"]) for link in LATENT}


def response(family, link, score, rng):
    """Drawn from the model, with means well inside their range for scores from -1 to 1."""

    def mean(low, high):
        return LINKS[link].inverse(np.interp(score, [-1, 1], LINKS[link](np.array([low, high]))))

    if family == "multinomial":
        codes = (np.outer(score, [0, 2, -2, 4]) + rng.gumbel(size=(len(score), 4))).argmax(axis=1)
    elif family == "ordinal":
        codes = np.digitize(
            2 * score + LATENT[link].rvs(size=len(score), random_state=rng), [-1, 0, 1]
        )
    elif family == "gaussian":
        return rng.normal(mean(0.2, 0.8), 0.05)
    elif family == "gamma":
        return rng.gamma(4, mean(1, 6) / 4)
    elif family == "negative_binomial":
        return rng.poisson(rng.gamma(2, mean(1, 8) / 2))
    elif family.endswith("poisson"):
        return rng.poisson(mean(1, 8))
    else:
        return rng.binomial(1, mean(0.1, 0.75))
    return pd.Categorical.from_codes(codes, list("abcd"), ordered=family == "ordinal")


def workload(family, link, rows, seed):
    rng = np.random.default_rng(seed)
    x, codes = rng.uniform(-1, 1, (rows, 5)), rng.integers(5, size=rows)
    score = x @ [0.25, -0.2, 0.15, -0.1, 0.1] + 0.1 * (codes - 2)
    numeric = [f"x{j}" for j in range(5)]
    frame = pd.DataFrame(x, columns=numeric).assign(
        f0=pd.Categorical.from_codes(codes, list("pqrst")), y=response(family, link, score, rng)
    )
    return Workload(frame, "y", numeric, ["f0"], family)


def coded(w):
    return w.frame.y.cat.codes if w.frame.y.dtype == "category" else w.frame.y


def by_formula(model, w, **options):
    """The same job as pdlogit's."""
    return model.from_formula(w.formula, w.frame.assign(y=coded(w)), **options)


def by_arrays(model, w, **options):
    """A head start: no formula to read, no gaps to look for, and no labels to keep."""
    columns = [pd.get_dummies(w.frame.f0, drop_first=True), w.frame[w.numeric]]
    intercept = [] if w.family == "ordinal" else [np.ones(len(w.frame))]
    return model(coded(w).to_numpy(float), np.column_stack(intercept + columns), **options)


def special(build, w, link, model, method, family):
    latent = {"distr": LATENT[link]} if model is OrderedModel else {}
    fit = build(model, w, **latent).fit(method=method, maxiter=500, disp=0)
    _ = fit.bse
    return lambda: family.deviance(fit.model.endog, fit.predict()) if family else -2 * fit.llf


def glm(build, w, method, family):
    scale = "X2" if w.family.startswith("quasi") else None
    fit = build(sm.GLM, w, family=family).fit(method=method, scale=scale)
    _ = fit.bse
    return lambda: fit.deviance


def peers(build, w, link):
    """statsmodels' GLM cannot estimate theta, so is given it where no other model can."""
    kind, known, given = FAMILIES[w.family][0], {}, ""
    if w.family == "negative_binomial":
        known = {"alpha": 1 / w.frame.glm.fit(w.formula, w.family, link=link).glance().theta[0]}
        given = ", given theta"
    family = kind and kind(LINKS[link], check_link=False, **known)
    model, methods = SPECIAL.get((w.family, link), (None, []))
    runs = {
        f"{model.__name__} {m}": partial(special, build, w, link, model, m, family) for m in methods
    }
    if family and not (known and runs):
        runs |= {f"GLM {m}{given}": partial(glm, build, w, m, family) for m in ("irls", "newton")}
    return {name: fitters.side(run) for name, run in runs.items()}


def case(build, family, link, rows, seed):
    w = workload(family, link, rows, seed)
    ours = fitters.ours(w, link=None if family == "multinomial" else link)
    return Case(rows, ours, peers(build, w, link), GOAL)


def firth(build, family, link, rows, seed):
    """statsmodels has no Firth fit: its plain one gives the scale."""
    w = workload(family, link, rows, seed)
    ours = Side(partial(fitters.pdlogit, w, method="firth"))
    return Case(
        rows, ours, peers(build, w, link), GOAL, note=lambda _: "the peer's fit is unpenalised"
    )


MODELS = {f"{f}/{link}": (case, f, link) for f, (_, links) in FAMILIES.items() for link in links}
MODELS |= {"firth/logit": (firth, "binomial", "logit"), "firth/poisson": (firth, "poisson", "log")}
CASES = small_and_large(
    {
        f"{route}/{name}": partial(make, build, family, link)
        for route, build in {"formula": by_formula, "arrays": by_arrays}.items()
        for name, (make, family, link) in MODELS.items()
    },
    500_000,
)
