"""The Python calls, and the run that all four doors share."""
