"""Baselines against the store: which instances are due, reading what they need, writing what they say.

The calculations themselves are in `tsbaseline.baselines`, which does no I/O.
"""
