"""`clsp adapt`: watch an unknown script up to its first step, and write its adapter.

Inside the script, `watching` follows the repo's calls, `examples` says which objects look like
images or labels, and `seams` chooses among the calls. Outside it, `trials` runs the script,
`repairs` guesses what it needs to start, and `drafting` writes the file that `proof` then checks.
"""
