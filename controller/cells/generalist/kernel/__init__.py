"""The compiled decision of `generalist`, for the CPU and for a card. Times count from the slot's start."""
