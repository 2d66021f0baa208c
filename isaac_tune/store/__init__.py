"""The sweep folder: its paths, its journal, and the state that the journal folds to."""
