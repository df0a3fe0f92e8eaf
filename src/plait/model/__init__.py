"""Encoders and heads as one model that predicts, saves and loads."""
