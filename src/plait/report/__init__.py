"""A run or a comparison as one HTML page that opens offline."""

from pathlib import Path

from plait.engine.run import Run
from plait.errors import PlaitError
from plait.files import replacing
from plait.report.comparison import comparison_page
from plait.report.run import run_page

__all__ = ["write_report"]


def write_report(path: Path) -> Path:
    """Write `report.html` in the folder of a run, finished or not, or of a comparison."""
    run, comparison = Run(path), path / "comparison.json"
    if run.read_record():
        page = run_page(run)
    elif comparison.is_file():
        page = comparison_page(comparison)
    else:
        cause = "holds no run or comparison" if path.is_dir() else "is not a folder"
        raise PlaitError(f"{path} {cause}. Name the folder that `plait train` or `plait compare` wrote.")
    try:
        with replacing(run.report) as draft:
            draft.write_bytes(page)
    except OSError as error:
        raise PlaitError(f"{run.report} cannot be written: {error.strerror}.") from None
    return run.report
