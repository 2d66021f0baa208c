"""One run of a trainer, from its command line to one truthful outcome. No Ray here."""
