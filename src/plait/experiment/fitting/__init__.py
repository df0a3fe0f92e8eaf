"""`plait.fit`: from one table to a trained model, with no config."""

from __future__ import annotations

import re
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from plait.data.formats.choice import FileOptions
from plait.errors import PlaitError
from plait.experiment.config import overridden
from plait.experiment.fitting.explaining import explain
from plait.experiment.fitting.naming import Names
from plait.experiment.fitting.proposal import DATASET, NOT_INPUTS, Proposal
from plait.experiment.training import train

if TYPE_CHECKING:
    from plait.model.model import Model

# Overrides of these keys decide what the columns are, so they apply before any is inferred.
EARLY = re.compile(rf"datasets\.{DATASET}\.({'|'.join([*FileOptions.model_fields, *NOT_INPUTS])})[.=]")
ASKS_FOR_A_KEY = re.compile(r"`(label_map|labels|missing|format|columns|rename)`")
EXAMPLES = "'tasks.NAME.label_map={Yes: yes}' or 'datasets.data.missing=[NA]'"


def fit(
    data: Any,
    inputs: Names = None,
    targets: Names = None,
    output: str | PathLike[str] | None = None,
    *,
    overrides: Sequence[str] = (),
    restart: bool = False,
    **dataset: Any,
) -> Model:
    """Train on one file or table. Kinds that are not given, as in `"stars:ordinal"`, are inferred.

    Further keywords are a dataset's keys, such as `test`, `exclude` and `missing`.
    """
    early = [override for override in overrides if EARLY.match(override)]
    late = [override for override in overrides if not EARLY.match(override)]
    keys = overridden({"datasets": {DATASET: dataset}}, early)["datasets"][DATASET]
    try:
        proposal = Proposal(data, inputs, targets, keys)
        explain(proposal, has_folder=output is not None)
        return train(proposal.config(), output, overrides=late, restart=restart)
    except PlaitError as error:
        if not ASKS_FOR_A_KEY.search(str(error)):
            raise
        hint = f"With `fit`, such keys follow the file's name, as in {EXAMPLES}."
        raise PlaitError(f"{error}\n{hint}") from None
