"""Errors, files, caches, threads and the device."""
