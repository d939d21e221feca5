"""Paired baseline and pruned trainings, and the tables made from them."""
