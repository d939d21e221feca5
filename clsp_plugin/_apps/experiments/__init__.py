"""For papers: bench, compare, cells and table."""
