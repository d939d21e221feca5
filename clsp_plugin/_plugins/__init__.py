"""The hooks, what they exchange, and the built-in plugin."""
