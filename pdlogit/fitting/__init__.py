"""From a model and its rows to a result, for one frame or for each group."""
