"""Pruning methods: functions of arrays that know nothing of files, flags or hosts."""
