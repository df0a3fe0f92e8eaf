"""`plait.compare`: the shared model against a model for each task."""

from plait.experiment.comparing.comparison import compare

__all__ = ["compare"]
