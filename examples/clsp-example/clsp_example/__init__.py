"""A complete outside package for clsp-plugin."""
