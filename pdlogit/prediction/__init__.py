"""A value for each row: means, intervals, residuals, influence and simulated responses."""
