"""The former name of `metadata`."""

from pdlogit.report.metadata import of_contrasts, of_effects

__all__ = ["of_contrasts", "of_effects"]
