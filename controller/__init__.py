"""The two problems, their policies and learners, and the live controller."""
