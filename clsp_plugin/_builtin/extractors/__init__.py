"""The plugin that turns images and texts into features."""
