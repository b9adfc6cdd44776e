"""`report.html` and its figures, for runs, comparisons and the papers' experiments."""
