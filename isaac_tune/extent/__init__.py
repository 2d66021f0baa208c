"""Where a run starts and ends, and how far it has come."""
