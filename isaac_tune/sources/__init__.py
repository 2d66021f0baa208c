"""Where a run's scalars come from. Nothing outside of this package knows what an event file is."""
