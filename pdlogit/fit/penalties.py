"""What a penalised fit has besides."""

from __future__ import annotations

from pdlogit.fit.base import Fitted


class PenaltyMethods(Fitted):
    pass
