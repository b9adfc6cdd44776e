"""`generalist`: one small network that decides for any scenario, and its training."""
