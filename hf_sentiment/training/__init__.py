"""Building and training models."""
