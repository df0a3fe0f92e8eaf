"""A picture for each row: its own input, another picture of the same scene, or a video's next frames."""

from plait.tasks.pixels.kind import Pixels

__all__ = ["Pixels"]
