"""Terms fitted to a table: their bases, and the learners that they offer."""
