"""Each benchmark measures edgeledger and a baseline in the same run."""
