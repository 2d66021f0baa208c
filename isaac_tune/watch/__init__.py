"""`isaac-tune watch`: a sweep's report, served live by a process that only reads."""
