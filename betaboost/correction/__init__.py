"""The one-step correction behind every estimate, interval and test of an effect."""
