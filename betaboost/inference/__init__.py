"""Inference by resampling: the bootstrap, stability selection and a permutation test."""
