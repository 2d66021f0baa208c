"""`strategy: auto`: GP-UCB with ASHA-style pruning, a race over seeds, and confirmation on held-out seeds."""
