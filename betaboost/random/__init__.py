"""Random effects: their grouping, and one file for each covariance structure."""
