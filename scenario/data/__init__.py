"""Readers of users' data files: traces, counts, sites, movement, rates, maps and workflows."""
