"""`df.glm`. The numerics are imported at first use, so that `import pdlogit` costs nothing."""

from __future__ import annotations

from pdlogit.accessor.fitting import FittingMethods
from pdlogit.accessor.frames import FrameMethods
from pdlogit.accessor.scores import ScoreMethods
from pdlogit.accessor.screen import ScreenMethods


class GlmAccessor(FittingMethods, FrameMethods, ScoreMethods, ScreenMethods):
    """Generalized linear models, and the tables that go with them. No call changes the frame.

    Fit with `logit`, `probit`, `lpm`, `poisson`, `multinomial`, `ordinal` or `fit`. Prepare with
    `structure`, `missing`, `complete_cases` and `as_factors`. Count with `table` and `prop_table`.
    Score any model's predictions with `confusion` and `metrics`. `screen` fits each term alone.

    Type checkers cannot see `df.glm`. `pdlogit.GlmAccessor(df)` is the same object, with types.
    """
