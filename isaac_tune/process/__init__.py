"""A process tree: starting it, measuring it and ending it. It knows nothing of training."""
