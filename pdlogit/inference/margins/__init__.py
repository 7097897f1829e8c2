"""Averages of predictions under counterfactuals, and comparisons between them."""
