"""Predictions against observations: scores, calibration, tests of fit, cross-validation."""
