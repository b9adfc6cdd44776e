"""Building blocks that every learner shares."""
