"""One pruning run from end to end: its steps, its printed lines and its record."""
