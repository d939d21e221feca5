"""Which candidates go: pure functions of the sets and their votes or probabilities."""
