"""Runs, comparisons, reports, environments and the command line."""
