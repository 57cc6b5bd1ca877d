"""The likelihoods and their distributions: one file for each family, listed in `registry.py`."""
