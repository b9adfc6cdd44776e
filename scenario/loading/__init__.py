"""From files and overrides to a checked scenario, and back."""
