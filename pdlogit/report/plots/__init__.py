"""Tables drawn with matplotlib."""
