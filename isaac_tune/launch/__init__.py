"""Getting a command onto Slurm, Kubernetes or a running cluster."""
