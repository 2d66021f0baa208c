"""Running lists of commands on a Ray cluster, as a queue or as a gang."""
