"""Two thin estimators over one base, and the steps of one fit."""
