"""What a formula, the options and a frame come to: a replayable model and its rows."""
