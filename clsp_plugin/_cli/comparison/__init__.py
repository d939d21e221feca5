"""Paired baseline and pruned trainings, and their table and picture."""
