"""Readers of users' data files: traces, sites and movement."""
