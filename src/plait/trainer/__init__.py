"""A researcher's own module, data and metrics, on the same engine."""
