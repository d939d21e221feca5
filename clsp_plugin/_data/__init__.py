"""The data types and their checks. Nothing here reads a table."""
