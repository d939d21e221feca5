"""Living inside the training script of someone else."""
