"""From a model and its rows to a result: one module or folder for each way of estimating."""
