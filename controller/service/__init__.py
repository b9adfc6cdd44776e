"""The live controller."""
