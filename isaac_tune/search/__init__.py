"""Pure policy: which run is next, and which to stop. No I/O and no clock."""
