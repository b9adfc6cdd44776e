"""Wire formats and their stubs."""
