"""The search space, and how a sweep file spells it."""
