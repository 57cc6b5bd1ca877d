"""Average effects, the bootstrap, stability selection and a permutation test."""
