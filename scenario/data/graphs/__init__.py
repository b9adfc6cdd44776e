"""Task graphs: written, read from a workflow file, or generated."""
