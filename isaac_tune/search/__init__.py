"""Pure policy: which run is next, which to stop, which is best. No I/O and no clock."""
