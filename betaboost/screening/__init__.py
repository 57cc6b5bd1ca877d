"""One exposure against many outcomes."""
