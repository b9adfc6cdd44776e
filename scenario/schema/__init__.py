"""The keys of a scenario, and the types that they are declared with."""
