"""The Newton loop, and what wraps it. Nothing here sees pandas."""
