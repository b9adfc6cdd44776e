"""Paper B's deep Q-network."""
