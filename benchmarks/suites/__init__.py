"""Each suite has `CASES`: by name, a function from the command's options to a `Case`.

A case that has something to clean up comes as a context manager.
"""
