"""The training loop. It knows no modality: all that it sees of a model is a `Workload`."""
