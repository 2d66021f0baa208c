"""A sweep in the formats of other tools."""
