"""Estimates with their uncertainty: coefficient tables, tests, profiles and margins."""
