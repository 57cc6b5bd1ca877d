"""What held-out rows and risk paths decide: the stop, the terms, and the calibration."""
