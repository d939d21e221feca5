"""Build each family of networks from its weights. Imported only when one has to load."""
