"""NumPy's `.npz`: each array is a column, with the rows on its first axis."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from plait.data.formats import Contents
from plait.data.formats.memory import read_memory
from plait.errors import PlaitError


def read_npz(path: Path) -> Contents:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            columns = {name: values for name, values in arrays.items() if values.ndim}
    except (ValueError, BadZipFile, EOFError, TypeError) as failure:
        raise PlaitError(
            f"{path} is no .npz file of plain arrays ({failure}). Write it with numpy.savez."
        ) from None
    return read_memory(columns, str(path))
