"""What an experiment is: its schema, how it is loaded with its data, and its seeded world."""
