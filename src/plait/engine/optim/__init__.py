"""Updating the weights: which optimizer takes which parameters, and how."""
