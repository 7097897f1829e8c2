"""Frame in, coefficients and standard errors out, for pdlogit and for each peer.

Each returns a function for the deviance, which is not timed. Each imports its own library, so
that a new process pays for that one alone.
"""

from dataclasses import replace

import numpy as np

from benchmarks.timing import Side


def _weights(w):
    return w.frame[w.weights].to_numpy(float) if w.weights else None


def pdlogit(w, **options):
    import pdlogit  # noqa: F401

    fit = w.frame.glm.fit(w.formula, family=w.family, by=w.by, weights=w.weights, **options)
    fit.tidy()
    return lambda: fit.glance()["deviance"].sum()


def statsmodels(w):
    """Logits only: the families suite has the rest."""
    import statsmodels.formula.api as smf
    from statsmodels.genmod.families import Binomial

    if w.weights:
        fit = smf.glm(w.formula, w.frame, family=Binomial(), var_weights=_weights(w)).fit()
    elif w.family == "multinomial":
        fit = smf.mnlogit(w.formula, w.frame.assign(y=w.frame.y.cat.codes)).fit(disp=0)
    else:
        fit = smf.logit(w.formula, w.frame).fit(disp=0)
    _ = fit.bse
    return lambda: fit.deviance if w.weights else -2 * fit.llf


def glum(w):
    from glum import GeneralizedLinearRegressor

    x = w.frame[w.factors + w.numeric].astype(dict.fromkeys(w.factors, "category"))
    y, weights = w.frame[w.response].to_numpy(float), _weights(w)
    fit = GeneralizedLinearRegressor(family=w.family, alpha=0, drop_first=True, gradient_tol=1e-7)
    fit.fit(x, y, sample_weight=weights)
    fit.std_errors(
        x, y, sample_weight=weights, robust=False, expected_information=True, dispersion=1.0
    )
    return lambda: fit.family_instance.deviance(y, fit.predict(x), sample_weight=weights)


def sklearn(w):
    """Logits only, and no standard errors: a head start."""
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.preprocessing import OneHotEncoder

    x, y, weights = w.frame[w.numeric].to_numpy(float), w.frame[w.response], _weights(w)
    if w.factors:
        dummies = OneHotEncoder(drop="first").fit_transform(w.frame[w.factors])
        if dummies.shape[1] > 60:
            x = sparse.hstack([dummies, x], format="csr")
        else:
            x = np.hstack([dummies.toarray(), x])
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-7).fit(x, y, weights)
    return lambda: 2 * log_loss(y, fit.predict_proba(x), normalize=False, sample_weight=weights)


def pyfixest(w):
    """Absorbs the factors, so gives no coefficients or errors for them: a head start."""
    import pyfixest as pf

    formula = f"{w.response} ~ {' + '.join(w.numeric)} | {' + '.join(w.factors)}"
    if w.family == "gaussian":
        fit = pf.feols(formula, w.frame, vcov="iid")
    else:
        fit = pf.feglm(formula, w.frame, family="logit", vcov="iid")
    fit.se()
    return lambda: (fit.resid() ** 2).sum() if w.family == "gaussian" else fit.deviance


def rustystats(w):
    import polars as pl
    import rustystats as rs

    terms = {name: {"type": "categorical"} for name in w.factors}
    terms |= {name: {"type": "linear"} for name in w.numeric}
    data = pl.from_pandas(w.frame[[w.response, *terms]])
    fit = rs.glm_dict(w.response, terms, data, family=w.family, weights=_weights(w)).fit()
    fit.bse()
    deviance = fit.deviance  # So that a loop over groups need not hold every fit.
    return lambda: deviance


def polars_statistics(w):
    """Logits by group, on numeric columns. It gives no deviance."""
    import polars as pl
    import polars_statistics as ps

    pl.from_pandas(w.frame).group_by(w.by).agg(ps.logistic_summary(w.response, *w.numeric))
    return lambda: None


def _by_group(fitter, w):
    if not w.by or fitter is polars_statistics:
        return fitter(w)
    parts = [fitter(replace(w, frame=part)) for _, part in w.frame.groupby(w.by)]
    return lambda: sum(deviance() for deviance in parts)


def side(run):
    return Side(run, lambda deviance: deviance())


def ours(w, **options):
    return side(lambda: pdlogit(w, **options))


def peers(w, fitters, prepare=lambda w: w):
    """`prepare` is what a peer's user must do to the frame first, so it is timed too."""
    return {f.__name__: side(lambda f=f: _by_group(f, prepare(w))) for f in fitters}
