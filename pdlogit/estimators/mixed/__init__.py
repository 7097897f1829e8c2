"""Normal random effects, by maximum likelihood."""

from pdlogit.estimators.mixed.estimator import Mixed

__all__ = ["Mixed"]
