"""Runs and comparisons that are over: as objects for a notebook, and read back from their folders."""
