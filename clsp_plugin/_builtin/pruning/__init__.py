"""The plugin that prunes. Start at `plugin`, which calls `methods`, which fits the `model`."""
