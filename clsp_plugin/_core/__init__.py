"""Sets, options, errors, files, caches, threads and devices. It imports nothing else of ours."""
