"""From images to cached feature vectors."""
