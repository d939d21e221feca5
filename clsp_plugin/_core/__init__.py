"""Data types, input checks and files. Imports nothing else of ours."""
