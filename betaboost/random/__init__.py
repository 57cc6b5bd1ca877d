"""Random effects: their groupings, the Laplace approximation, and the fitted effects."""
