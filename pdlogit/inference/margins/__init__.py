"""Averages of predictions under counterfactuals, and comparisons between them."""

SLOPE = "dY/dX"  # What a table of effects has in place of a contrast.
