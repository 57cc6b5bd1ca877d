"""Boosting on arrays alone: learners, the compiled loop, and its runs."""
