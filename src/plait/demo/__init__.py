"""The bundled example: synthetic support tickets, labelled by a language model."""

from pathlib import Path

CONFIG = Path(__file__).with_name("demo.yaml")
TICKETS = [
    "The blender from order 73920 showed up in pieces and I need it for a party tomorrow!",
    "No hurry, but could you explain the extra 12 euros on my statement from 4 May?",
    "I have been locked out since Monday and nobody answers. Fix my login now.",
]
