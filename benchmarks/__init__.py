"""Accuracy and speed of betaboost beside its rivals. Run each with ``python -m``."""
