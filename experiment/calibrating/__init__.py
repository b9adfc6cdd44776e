"""Fits a scenario to what a live run observed."""
