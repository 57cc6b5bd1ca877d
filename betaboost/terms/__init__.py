"""From a table and formula text, through term specifications, to fitted bases and learners."""
