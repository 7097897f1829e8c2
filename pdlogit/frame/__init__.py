"""Reading pandas columns, and the verbs that prepare a frame."""
