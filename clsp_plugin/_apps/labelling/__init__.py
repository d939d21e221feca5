"""For labelled files: prune, review, sample, explain and report."""
