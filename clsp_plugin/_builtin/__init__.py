"""Our own plugins. The core calls them as it calls anyone's."""
