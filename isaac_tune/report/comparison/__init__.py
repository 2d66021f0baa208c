"""Configurations side by side, from one sweep or several, as a paper would show them."""
