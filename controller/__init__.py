"""Models of the system, policies, learners and the controller service."""
