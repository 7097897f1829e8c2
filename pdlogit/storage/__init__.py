"""Fits as versioned JSON, with no rows and no code."""
