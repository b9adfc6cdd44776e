"""One run or training, on any engine."""
