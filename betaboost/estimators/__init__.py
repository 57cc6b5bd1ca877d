"""Two thin estimators over one base; their input checks, training, fitted model and saved form."""
