"""The `plait` command. Each subcommand parses, calls one function and prints."""

import sys
from io import TextIOWrapper

from plait.cli.commands import app
from plait.console import say
from plait.errors import PlaitError


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale
    try:
        app(prog_name="plait")
    except PlaitError as error:
        say(f"Error: {error}", style="red")
        sys.exit(2)
    except OSError as error:  # a full disk, or a folder that is not the user's to write
        say(f"Error: {error}", style="red")
        sys.exit(1)
