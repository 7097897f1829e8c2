"""Covariances, tests, intervals and effects."""
