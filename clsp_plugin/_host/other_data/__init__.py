"""The examples and sets of --clsp-data, --clsp-test-data and --clsp-sets.

Nothing here knows a host: `patches` hands the result to one.
"""
