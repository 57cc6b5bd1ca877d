"""Formula text, read into one frozen class per kind of term."""
