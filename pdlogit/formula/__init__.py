"""From the text of a formula to terms, and from terms to values."""
