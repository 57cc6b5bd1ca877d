"""Boosting on arrays alone: learners, the compiled loop, and stopping."""
