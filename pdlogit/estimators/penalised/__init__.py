"""Ridge, lasso and elastic net, with glmnet's objective and path.

deviance / (2 total weight) + strength (l1_ratio sum |b| + (1 - l1_ratio) / 2 sum b^2) is
minimised, for the coefficients b of the columns scaled to a weighted variance of 1.
"""

from pdlogit.estimators.penalised.estimator import Penalised

__all__ = ["Penalised"]
