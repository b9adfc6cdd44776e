"""The `cells` problem: a server per cell, and the ledger's settings."""
