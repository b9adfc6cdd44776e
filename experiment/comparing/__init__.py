"""Comparisons of policies on paired seeds."""
