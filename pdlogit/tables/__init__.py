"""Tables that describe a fit: by coefficient, by model and by row."""
