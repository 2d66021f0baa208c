"""The user's project: the snapshot that a sweep takes of it, and the copy of that in which each run works."""
