import pytest
from support import linear, runs
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import plait


def train_with_a_crash(run, **options):
    """The first try logs past its last checkpoint."""

    def trainer(*callbacks):
        tasks = {name: linear.task(linear.data(8), validation=linear.data(4)) for name in ("a", "b (x)")}
        settings = {"steps": 6, "mixing": "joint", "log_every": 1, "eval_every": 3, "checkpoint_every": 3}
        return plait.Trainer(linear.network(*tasks), tasks, run, callbacks=callbacks, **settings, **options)

    with pytest.raises(ZeroDivisionError):
        trainer(lambda line: 1 / (line["step"] - 5)).train()
    trainer().train()


@pytest.mark.parametrize("split", ["train", "validation"])
def test_tensorboard_has_one_curve_per_task(tmp_path, split):
    train_with_a_crash(tmp_path)
    events = EventAccumulator(str(tmp_path / "tensorboard" / split)).Reload()
    for task in ("a", "b (x)"):
        expected = [
            (line["step"], pytest.approx(line["tasks"][task]["loss"])) for line in runs.log(tmp_path, split)
        ]
        assert [(point.step, point.value) for point in events.Scalars(f"{task}/loss")] == expected


def test_mlflow_keeps_one_entry_for_a_resumed_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'store.db'}")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    train_with_a_crash(tmp_path / "run", loggers="mlflow")
    client = mlflow.MlflowClient()
    (entry,) = client.search_runs([client.get_experiment_by_name("plait").experiment_id])
    assert (entry.info.status, entry.data.params["mixing"]) == ("FINISHED", "joint")
    history = {
        point.step: point.value for point in client.get_metric_history(entry.info.run_id, "train/a/loss")
    }
    assert history == {line["step"]: line["tasks"]["a"]["loss"] for line in runs.log(tmp_path / "run")}
