"""The logit, conditional on the number of events in each set: no set needs an intercept."""

from pdlogit.estimators.conditional.estimator import Conditional

__all__ = ["Conditional"]
