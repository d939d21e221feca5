"""The examples and sets of --clsp-data, --clsp-test-data and --clsp-sets.

Nothing here knows a host: `_host.supplying` hands the result to one.
"""
