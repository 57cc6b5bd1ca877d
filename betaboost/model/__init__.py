"""The fitted model: its predictors, scores, summary and saved form."""
