"""`rollout-value`: a learned value on top of the rollouts of `greedy`."""
