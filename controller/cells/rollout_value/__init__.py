"""Our own learner: a learned value on top of the rollouts of `greedy`."""
