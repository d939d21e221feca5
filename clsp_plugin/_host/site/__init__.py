"""The folder that `clsp run` puts on PYTHONPATH. Keep other modules out of it."""
