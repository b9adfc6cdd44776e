"""Blocks, records, consensus, storage and audit."""
