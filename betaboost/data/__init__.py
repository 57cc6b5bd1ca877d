"""Tables, variables, and the outcome with its scale."""
