"""The `plait` command. Each subcommand parses, calls one function and prints."""

import gc
import os
import sys
from io import TextIOWrapper
from pathlib import Path

from plait.cli.commands import app
from plait.console import console, say
from plait.errors import PlaitError


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale
    # Importing torch makes a million objects, and Python would search them for garbage again and again.
    gc.set_threshold(100_000)
    # Torch then gets a large tensor's memory in 2 MB pages, and not in 4 KB ones with a fault for each.
    if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    try:
        app(prog_name="plait")
    except (PlaitError, OSError) as error:  # the second: a full disk, or a folder that is not the user's
        console.quiet = False  # whichever process met the error reports it
        say(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, PlaitError) else 1)
    finally:
        gc.freeze()  # or Python would search them several times more as it exits
