"""The whole path on a small synthetic data set."""
