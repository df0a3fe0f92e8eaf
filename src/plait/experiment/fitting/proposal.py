"""What `fit` takes each column for, and the config that follows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plait.data.table import Table, folded
from plait.errors import PlaitError, listing, within
from plait.experiment.fitting import suspects
from plait.experiment.fitting.dataset import Dataset
from plait.experiment.fitting.naming import Names, mentioned, named
from plait.experiment.sources import USUAL_INPUTS
from plait.inputs import INPUT_KINDS, infer_kind
from plait.tasks import TASK_KINDS, infer_task

DATASET = "data"  # its name in the config
NOT_INPUTS = ("exclude", "sample_weight", "group_by")  # the dataset's keys that name such columns
USUAL_TARGETS = ("label", "labels", "target", "class", "tags", "upos", "folder")
SAMPLE = 20_000  # rows, from which kinds are inferred
FEW_LABELS = 200  # in that sample


class Proposal:
    def __init__(self, data: Any, inputs: Names, targets: Names, keys: Mapping[str, Any]) -> None:
        self.reasons: dict[str, str] = {}  # for an input's or a target's kind
        self.left_out: dict[str, str] = {}  # each with its reason
        wanted = mentioned(inputs) + mentioned(targets)
        self.dataset = Dataset(data, keys, wanted or [*USUAL_INPUTS, *USUAL_TARGETS])
        table = self.dataset.table

        targets = named(table, targets or _usual_target(table), TASK_KINDS)
        given = named(table, inputs or _modelled(targets), INPUT_KINDS)
        self._leave_out_named(keys, given)
        if column := self.dataset.split_by_column(self._other_columns(targets | given)):
            self.left_out[column] = "it says which rows train, and which are held out"
        candidates = list(given) or self._other_columns(targets)
        self.dataset.mark_gaps([*candidates, *targets], targets)

        self.sample = self.dataset.table.sample(SAMPLE)
        kinds = {name: given.get(name) or self._input_kind(name, len(candidates) == 1) for name in candidates}
        self.inputs = kinds if given else self._worth_reading(kinds, list(targets))
        self.dataset.check_headers(self.inputs.keys() | targets.keys())
        self.tasks = {name: self._task(name, kind) for name, kind in targets.items()}

    def config(self) -> dict[str, Any]:
        kinds = [TASK_KINDS[task["kind"]] for task in self.tasks.values()]
        encoder = next((kind.usual_encoder for kind in kinds if kind.usual_encoder), None)
        return {
            "datasets": {DATASET: self.dataset.keys | {"inputs": self.inputs, "exclude": []}},
            "tasks": {name.replace("/", "_"): task | {"target": name} for name, task in self.tasks.items()},
            "model": {"text": {"pretrained": encoder}} if encoder else {},
        }

    def _leave_out_named(self, keys: Mapping[str, Any], inputs: Mapping[str, Any]) -> None:
        for key in NOT_INPUTS:
            for name in named(self.dataset.table, keys.get(key), {}):
                if key == "exclude" and name in inputs:
                    raise PlaitError(f"{name!r} is both an input and excluded. Name it once.")
                self.left_out[name] = f"it is named as `{key}`"

    def _other_columns(self, taken: Mapping[str, Any]) -> list[str]:
        columns = self.dataset.table.frame.columns
        return [name for name in columns if name not in taken and name not in self.left_out]

    def _input_kind(self, name: str, alone: bool) -> str:
        try:
            kind = infer_kind(self.sample, name, alone)
        except PlaitError:  # nested cells, which are refused if they are read
            return "text"
        if kind != "number" or self.sample[name].is_list:
            return kind
        values = self.sample[name].labels().drop_nulls().unique()
        are_whole = values.str.contains(r"^\s*\d+\s*$").all()
        if are_whole and suspects.CODE.search(name):
            self.reasons[name] = "by its name, its numbers are codes"
            return "category"
        if are_whole and 2 < len(values) <= 50:
            self.reasons[name] = "a few whole numbers, so each is also learnt apart, in case they are codes"
        return kind

    def _worth_reading(self, kinds: Mapping[str, str], targets: Sequence[str]) -> dict[str, str]:
        """The inputs, where the user named none."""
        table, answers = self.dataset.table, [self.sample[name] for name in targets]
        words = [name for name, kind in kinds.items() if kind == "words" and folded(name) in USUAL_INPUTS]
        for name, kind in kinds.items():
            if words and kind == "words" and name != words[0]:
                self.left_out[name] = f"it seems to label the words of {words[0]!r}"
            elif reason := suspects.objection(self.sample, name, kind, answers, len(table)):
                self.left_out[name] = reason
            elif settled := suspects.given_away(self.sample[name], answers):
                advice = "exclude it if it is unknown at prediction"
                self.reasons[name] = f"it all but settles {listing(settled)}: {advice}"
        inputs = {name: kind for name, kind in kinds.items() if name not in self.left_out}
        # With nothing else to read, single words or addresses are texts.
        inputs = inputs or {name: "text" for name in kinds if self.left_out[name] == suspects.UNREPEATED}
        if not inputs:
            reasons = "".join(f" {name!r} is left out, as {why}." for name, why in self.left_out.items())
            raise PlaitError(
                f"{table.name} has no column for the model to read.{reasons} Name one with --inputs."
            )
        return inputs

    def _task(self, name: str, given: str | Mapping[str, Any] | None) -> dict[str, Any]:
        """A task's options. Its kind may also change the inputs."""
        task = {"kind": given} if isinstance(given, str) else dict(given or {})
        sample = self._labelled_sample(name)
        with within(f"target {name!r}"):
            if "kind" not in task and suspects.has_unit(sample[name]):
                raise PlaitError(
                    f"its numbers have a unit. Remove that or, if they are classes, write {name}:classify."
                )
            inputs = {column: (kind, sample[column]) for column, kind in self.inputs.items()}
            kind, guess = infer_task(sample[name], inputs, task.get("kind"))
        if "kind" not in task:
            self.reasons[name] = guess.evidence
        task = {"kind": kind, **guess.options, **task}
        for column in task.get("choices", ()):  # it reads these itself
            self.inputs.pop(column, None)
        if TASK_KINDS[kind].per_word:
            self.inputs |= {column: "words" for column, own in self.inputs.items() if own == "text"}
        return task

    def _labelled_sample(self, target: str) -> Table:
        """The usual sample, unless it has too few of the target's labels and the table has more."""
        table = self.dataset.table
        if len(table) <= SAMPLE or self.sample[target].values.count() >= FEW_LABELS:
            return self.sample
        labelled = [stretch[target].values.is_not_null().to_numpy() for stretch in table.stretches()]
        return table.take(np.flatnonzero(np.concatenate(labelled))).sample(SAMPLE)


def _usual_target(table: Table) -> list[str]:
    found = [name for name in USUAL_TARGETS if name in table]
    if len(found) != 1:
        columns = listing(table.frame.columns, 50)
        raise PlaitError(f"Say which columns to predict, with --targets. {table.name} has {columns}.")
    return found


def _modelled(targets: Mapping[str, Any]) -> list[str]:
    """A language model's target is its input."""
    kinds = {name: kind.get("kind") if isinstance(kind, Mapping) else kind for name, kind in targets.items()}
    return [name for name, kind in kinds.items() if kind and not TASK_KINDS[kind].supervised]
