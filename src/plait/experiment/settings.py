"""An experiment's settings."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, field_validator, model_validator

from plait.data.formats.choice import FileOptions
from plait.data.read import is_paths
from plait.data.table import Table
from plait.engine.settings import TrainOptions
from plait.errors import suggestion
from plait.inputs.media.audio import AudioOptions
from plait.inputs.media.image import ImageOptions
from plait.inputs.media.video import VideoOptions
from plait.inputs.table.modality import TableOptions
from plait.inputs.text.modality import TextOptions
from plait.model.bodies import AnyBody
from plait.model.schema import InputName
from plait.options import Names, Options
from plait.tasks import AnyTask, TaskKind

SPLITS = ("train", "validation", "test")
AUTO = "auto"
OWN_WITH_A_HEAD = ("metric", "label_map", "separator", "empty", "choices")  # other options are the head's own
IN_MEMORY = "(a table in memory)"


@dataclass(frozen=True)
class AlreadyRead:
    """A split's files, with the table that was read from them. The run's config names the files."""

    files: Any
    table: Table


def _columns(given: Any) -> Any:
    names = [given] if isinstance(given, str) else given
    return dict.fromkeys(names) if isinstance(names, list | tuple) else given


class DatasetOptions(FileOptions):
    train: Any = None
    """A path, a glob, a list of them, or `{path, where}`; in Python also a table. Without it the dataset is
    only scored."""
    validation: Any = AUTO
    """Data as for `train`, a fraction of `train`, or `null`. It selects the model and tunes thresholds. By
    default a small share."""
    test: Any = None
    """Data as for `train`, or a fraction of `train`. It is scored once, with the selected model."""
    inputs: Annotated[dict[str, InputName | None], BeforeValidator(_columns)] = {}
    """`{column: kind}`, or names whose kinds are inferred. `*` stands for all other columns. By default the
    one column that is no target, or the one called `text`, `tokens`, `words`, `form` or `sentence`."""
    exclude: Names = []
    """Columns that the input `*`, which stands for all the others, leaves out."""
    sample_weight: str | None = None
    """The column of each row's weight in the loss, and in the weighted metrics."""
    group_by: str | None = None
    """Rows with the same value in this column stay on one side of a held-out share. By default, rows with the
    same inputs do."""
    rate: NonNegativeFloat | None = None
    """How often the sampler draws it; by default its row count. At 0 it is only scored."""
    batch_size: PositiveInt | None = None
    """Its own rows per step, in place of `train.batch_size`."""
    eval_rows: PositiveInt | None = None
    """Validate on a fixed random sample of so many rows. A default share then holds out no more."""

    @field_validator(*SPLITS)
    @classmethod
    def _is_data_or_share(cls, given: Any) -> Any:
        if isinstance(given, int | float) and not 0 <= given < 1:
            raise ValueError(f"a share must lie between 0 and 1, not {given}.")
        return given

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        shares = [own for split in SPLITS if isinstance(own := getattr(self, split), int | float) and own]
        if not self.given() or (shares and "train" not in self.given()) or sum(shares) >= 1:
            raise ValueError("give `train` a file or a table, and hold out less than all of it.")
        return self

    def given(self) -> dict[str, Any]:
        """The splits that have data of their own."""
        return {split: getattr(self, split) for split in SPLITS if _is_data(getattr(self, split))}


def _is_data(source: Any) -> bool:
    return source != AUTO if isinstance(source, str) else not isinstance(source, int | float | None)


def _as_written(source: Any) -> Any:
    """What a config file says of a split."""
    if isinstance(source, AlreadyRead):
        return source.files
    return IN_MEMORY if _is_data(source) and not is_paths(source) else source


class ModelOptions(Options):
    text: TextOptions = TextOptions()
    """The encoder of `text` and `words` inputs."""
    table: TableOptions = TableOptions()
    """The handling of `number` and `category` inputs."""
    image: ImageOptions = ImageOptions()
    """The encoder of `image` inputs."""
    audio: AudioOptions = AudioOptions()
    """The encoder of `audio` inputs."""
    video: VideoOptions = VideoOptions()
    """The encoder of `video` inputs."""
    body: AnyBody | None = None
    """Layers between the pooled features and the heads of tasks that label a whole row. By default `mlp` for
    table columns or several kinds of input, and otherwise `none`."""
    init: str | None = None
    """A trained model, or its run, to continue from."""
    keep: Literal["hold", "freeze"] = "hold"
    """How the tasks of `init` that have no data now are kept: held to their outputs, or with all they use
    frozen."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """Replaces every dropout rate, the encoder's too."""


class Config(Options):
    datasets: dict[str, DatasetOptions] = Field(min_length=1)
    """The data, by name."""
    tasks: dict[str, AnyTask] = Field(min_length=1)
    """What the model learns, by name."""
    model: ModelOptions = ModelOptions()
    """The encoders and the body."""
    train: TrainOptions = TrainOptions()
    """How it learns."""

    @model_validator(mode="after")
    def _link_tasks(self) -> Self:
        for name, task in self.tasks.items():
            if "/" in name:
                raise ValueError(f"tasks.{name}: a name cannot hold '/'. Give the column as `target`.")
            self._link_datasets(name, task)
            if task.head:
                self._check_head(name, task, task.head)
                task.name_target(self.tasks[task.head].target or task.head)
            else:
                task.name_target(name)
        for name in self.datasets:
            if not any(name in task.dataset for task in self.tasks.values()):
                raise ValueError(
                    f"datasets.{name}: no task reads it. Name it as a task's `dataset`, or remove it."
                )
        return self

    def _link_datasets(self, name: str, task: TaskKind) -> None:
        if not task.dataset and len(self.datasets) > 1:
            raise ValueError(f"tasks.{name}: needs a `dataset`. {suggestion('', self.datasets)}")
        task.dataset = list(dict.fromkeys(task.dataset or self.datasets))
        for dataset in task.dataset:
            if dataset not in self.datasets:
                hint = suggestion(dataset, self.datasets)
                raise ValueError(f"tasks.{name}: no dataset {dataset!r}. {hint}")

    def _check_head(self, name: str, task: TaskKind, head: str) -> None:
        """Of a task that only scores another's head."""
        owners = [key for key, other in self.tasks.items() if other.kind == task.kind and not other.head]
        if head not in owners:
            hint = suggestion(head, owners)
            raise ValueError(f"tasks.{name}: no {task.kind} task {head!r} has a head. {hint}")
        for key in task.model_dump(exclude_defaults=True):
            if key not in ("kind", "dataset", "target", "head", *OWN_WITH_A_HEAD):
                raise ValueError(f"tasks.{name}: `{key}` belongs to the head. Set it on {head!r}.")

    def dump(self, defaults: bool = True) -> dict[str, Any]:
        """Plain values, which `load_config` reads back."""
        content = self.model_dump(
            mode="json", exclude={"datasets": {"__all__": set(SPLITS)}}, exclude_unset=not defaults
        )
        for name, dataset in self.datasets.items():
            splits = {split: _as_written(getattr(dataset, split)) for split in SPLITS}
            content["datasets"][name] = splits | content["datasets"][name]
        for name, task in self.tasks.items():
            for key in task.learnt:
                content["tasks"][name].pop(key, None)
        return content
