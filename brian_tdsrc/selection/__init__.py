"""The automatic choice of an estimator's settings."""
