"""One run from end to end, and the Python calls that start one."""
