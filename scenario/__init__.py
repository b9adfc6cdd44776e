"""What an experiment is: its schema, its seeded world and the papers' formulas."""
