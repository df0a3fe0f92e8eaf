"""The arguments and options that several subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Config = Annotated[Path, Argument(metavar="CONFIG", help="An experiment's YAML file.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="As in train.epochs=1.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run, a model's own folder or an exported one.")]
Data = Annotated[Path, Argument(metavar="FILE", help="A table (CSV, Excel, JSON…), text or a folder.")]
Out = Annotated[Path | None, Option("--output", "-o", help="Its extension picks the format. Default: print.")]
RunOutput = Annotated[Path | None, Option("--output", "-o", help="The run's folder. Default: runs/<name>.")]
Tasks = Annotated[str | None, Option(metavar="A,B", help="Default: every task that the rows can feed.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output file if it exists.")]
Restart = Annotated[bool, Option("--restart", help="Discard the run that the folder holds.")]
BatchSize = Annotated[int | None, Option(min=1, help="At most so many rows at once. It only bounds memory.")]
Pretrained = Annotated[bool, Option("--pretrained", help="RUN is a Hugging Face model's name or folder.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1, ...")]
