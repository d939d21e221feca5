"""Spreading work over threads, and over the processes that torchrun starts."""
