"""The effects and variances of groups of rows, absorbed or random."""

from __future__ import annotations

from pdlogit.fit.base import Fitted


class GroupMethods(Fitted):
    pass
