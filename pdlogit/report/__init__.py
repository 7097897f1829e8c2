"""A fit as text, as HTML and as pictures."""
