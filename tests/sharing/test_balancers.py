"""Each balancer against TorchJD or a plain loop from its paper, and the properties that all must have."""

import json

import numpy as np
import pytest
import torch
from support import customers, launch, linear, runs, tickets
from torchjd import aggregation, scalarization
from torchjd.autojac import jac_to_grad, mtl_backward

import plait
from plait import PlaitError
from plait.engine.balancers import BALANCERS
from plait.engine.balancers.base import Evidence
from plait.engine.samplers import Moment

KINDS = [kind for kind in BALANCERS if kind != "sum"]
RATE, STEPS = 0.05, 6
SGD = runs.SGD | {"optimizer": {"kind": "sgd", "learning_rate": RATE}, "mixing": "joint"}
SCALES = {"a": 1.0, "b": -3.0, "c": 0.4}
X, Y = linear.data(12).tensors


def ours(balancer, **options):
    """Three tasks on the same twelve rows, in whole batches. Two of them conflict."""
    network = linear.network(*SCALES)
    for name in SCALES:
        network[name][1].load_state_dict(network["a"][1].state_dict())
    rows = [
        {"x": x, **{name: scale * y for name, scale in SCALES.items()}} for x, y in zip(X, Y, strict=True)
    ]
    rows = [(row["x"], row) for row in rows]
    tasks = {name: plait.Task(train=rows, target=name, loss=linear.SQUARED) for name in SCALES}
    start = runs.weights(network)
    plait.Trainer(network, tasks, **SGD | {"steps": STEPS, "balancer": balancer} | options).train()
    twin = linear.network(*SCALES)
    twin.load_state_dict(start)
    return runs.weights(network), twin


def losses_of(network, features=None):
    features = network["a"][0](X) if features is None else features
    return [((network[name][1:](features) - scale * Y) ** 2).mean() for name, scale in SCALES.items()]


def descend(network):
    torch.optim.SGD(network.parameters(), RATE).step()
    network.zero_grad()


def test_uncertainty_equals_torchjds():
    actual, twin = ours("uncertainty")
    weigh = scalarization.UW(3)
    adam = torch.optim.Adam(weigh.parameters(), 0.01)
    for _ in range(STEPS):
        weigh(torch.stack(losses_of(twin))).backward()
        descend(twin)
        adam.step()
        adam.zero_grad()
    runs.assert_equal_weights(actual, runs.weights(twin))


def test_dwa_equals_torchjds():
    actual, twin = ours({"kind": "dwa", "period": 2, "temperature": 0.5})
    weigh = scalarization.DWA(0.5)
    for step in range(STEPS):
        weigh(torch.stack(losses_of(twin))).backward()
        descend(twin)
        if step % 2:
            weigh.step()
    runs.assert_equal_weights(actual, runs.weights(twin))


def test_famo_equals_torchjds():
    actual, twin = ours("famo")
    weigh = scalarization.FAMO(3)
    for _ in range(STEPS):
        weigh(torch.stack(losses_of(twin))).backward()
        descend(twin)
        weigh.update(torch.stack(losses_of(twin)))
    runs.assert_equal_weights(actual, runs.weights(twin))


def test_gradnorm_follows_its_papers_algorithm():
    actual, twin = ours("gradnorm")
    weights, first = torch.ones(3, requires_grad=True), torch.stack(losses_of(twin)).detach()
    adam, shared = torch.optim.Adam([weights], 0.025), list(twin["a"][0].parameters())
    for _ in range(STEPS):
        losses = torch.stack(losses_of(twin))
        each = [
            torch.autograd.grad(w * loss, shared, create_graph=True)
            for w, loss in zip(weights, losses, strict=True)
        ]
        norms, lags = (
            torch.stack([torch.cat([g.flatten() for g in own]).norm() for own in each]),
            losses / first,
        )
        wanted = (norms.mean() * (lags / lags.mean()) ** 1.5).detach()
        (weights.grad,) = torch.autograd.grad((norms - wanted).abs().sum(), weights, retain_graph=True)
        (weights.detach() @ losses).backward()
        descend(twin)
        adam.step()
        weights.data *= 3 / weights.sum().item()
    runs.assert_equal_weights(actual, runs.weights(twin))


@pytest.mark.parametrize(
    ("kind", "aggregator"),
    [("mgda", aggregation.MGDA()), ("cagrad", aggregation.CAGrad(0.4)), ("upgrad", aggregation.UPGrad())],
)
def test_gramian_balancers_equal_torchjds_own_backward(kind, aggregator):
    actual, twin = ours(kind, steps=2)
    for _ in range(2):
        mtl_backward(losses_of(twin, features := twin["a"][0](X)), features=features)
        jac_to_grad(twin["a"][0].parameters(), aggregator)
        descend(twin)
    runs.assert_equal_weights(actual, runs.weights(twin), tolerance=2e-4)


def weighed(kind, gradients):
    gradients = np.array(gradients, float)
    tasks = list("abc"[: len(gradients)])
    evidence = Evidence(tasks, Moment(0, 1, 1), 0, np.ones(len(tasks)), gradients @ gradients.T, None)
    return BALANCERS[kind]().weights({task: {} for task in tasks}, evidence) @ gradients


def test_pcgrad_projects_each_gradient_off_the_other():
    assert weighed("pcgrad", [[1, 0], [-1, 1]]) == pytest.approx(np.add([0.5, 0.5], [0, 1]))


@pytest.mark.parametrize("kind", ["pcgrad", "mgda", "cagrad", "upgrad"])
def test_tiny_and_zero_gradients_do_not_mislead(kind):
    gradients = np.array([[1, 0], [-1, 1]])
    assert weighed(kind, 1e-6 * gradients) == pytest.approx(1e-6 * weighed(kind, gradients), rel=1e-3)
    assert weighed(kind, [*gradients, [0, 0]]) == pytest.approx(weighed(kind, gradients), rel=1e-3)


@pytest.fixture(scope="module")
def uneven(encoder, tmp_path_factory):
    """Text and a sparse table, with two tasks on shared rows, one of which is often absent."""
    folder = tmp_path_factory.mktemp("uneven")
    rows = [row | ({"slots": None} if number % 6 else {}) for number, row in enumerate(tickets.rows(30))]
    (folder / "texts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    customers.rows(30).write_csv(folder / "people.csv")
    tasks = {"intent": "classify", "slots": "tag", "leaves": "classify", "spend": "regress"}
    config = {
        "datasets": {
            "texts": {"train": "texts.jsonl", "inputs": "tokens"},
            "people": {"train": "people.csv", "inputs": customers.INPUTS},
        },
        "tasks": {
            n: {"kind": k, "dataset": "texts" if n in ("intent", "slots") else "people"}
            for n, k in tasks.items()
        },
        "model": {
            "text": {"pretrained": encoder},
            "table": {"hash_above": 1, "hash_buckets": 9000},
            "body": {"layers": [16]},
            "dropout": 0.0,
        },
        "train": SGD | {"steps": STEPS, "batch_size": 5, "log_every": 1, "loggers": [], "device": "cpu"},
    }
    (folder / "run.yaml").write_text(json.dumps(config))
    return folder / "run.yaml"


def chosen(kind):
    return f"train.balancer={{kind: {kind}{', period: 1' * (kind == 'dwa')}}}"


@pytest.mark.parametrize("kind", KINDS)
def test_micro_batches_and_processes_change_nothing(kind, uneven, tmp_path):
    plait.train(uneven, tmp_path / "one", overrides=[chosen(kind)])
    arguments = ["train", uneven, "-o", tmp_path / "two", chosen(kind), "train.micro_batch_size=2"]
    assert launch.together(2, launch.cli, *arguments) == [0, 0]
    runs.assert_equal_weights(
        runs.model_weights(tmp_path / "two"), runs.model_weights(tmp_path / "one"), 2e-4
    )
    for one, two in zip(runs.log(tmp_path / "one"), runs.log(tmp_path / "two"), strict=True):
        assert two["total_loss"] == pytest.approx(one["total_loss"], rel=1e-3)
        assert one["total_loss"] == pytest.approx(sum(own["loss"] for own in one["tasks"].values()), rel=1e-4)
    logged = [
        {task: own["weight"] for task, own in line["tasks"].items()} for line in runs.log(tmp_path / "one")
    ]
    assert {"slots" in line for line in logged} == {True, False}
    assert len({line["intent"] for line in logged}) > 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_resume_under_bfloat16_and_dropout_gives_the_same_bits(kind, uneven, tmp_path):
    overrides = [chosen(kind), "train.precision=bfloat16", "model.dropout=0.1", "train.affinity_every=2"]
    plait.train(uneven, tmp_path / "whole", overrides=overrides)
    for steps in (3, STEPS):
        plait.train(uneven, tmp_path / "parts", overrides=[*overrides, f"train.steps={steps}"])
    assert runs.outcome(tmp_path / "parts") == runs.outcome(tmp_path / "whole")


@pytest.mark.parametrize("kind", KINDS)
def test_an_absent_task_keeps_its_head_and_a_penalty_counts_once(kind):
    network = linear.network("a", "b", "c")
    network["idle"] = torch.nn.Linear(1, 1, bias=False)
    tasks = {
        name: linear.task(linear.data(6, n, unlabelled=range(6 * (name == "c"))))
        for n, name in enumerate("abc")
    }
    before = runs.weights(network)
    plait.Trainer(network, tasks, penalty=network["idle"].weight.sum, steps=2, balancer=kind, **SGD).train()
    assert torch.equal(network["c"][1].weight, before["c.1.weight"])
    assert not torch.equal(network["b"][1].weight, before["b.1.weight"])
    torch.testing.assert_close(network["idle"].weight, before["idle.weight"] - 2 * RATE)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loss_that_is_not_finite_names_its_task(kind):
    tasks = {
        "a": linear.task(linear.data(6)),
        "b": linear.task(linear.data(6, 1), loss=lambda out, y: out / 0),
    }
    with pytest.raises(PlaitError, match="of 'b' is not finite"):
        plait.Trainer(linear.network("a", "b"), tasks, steps=1, balancer=kind, **SGD).train()


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("ab", {"balancer": "pcgrad"}, "each step has only one. Set `mixing: joint`"),
        ("ab", {"balancer": "famo"}, "Set `mixing: joint`"),
        ("a", {"balancer": "dwa"}, "only one task"),
        ("ab", {"balancer": "mgda", "mixing": "joint", "shard": True}, "Remove `shard`"),
        ("ab", {"balancer": "CAGRad"}, "Did you mean 'cagrad'"),
    ],
)
def test_what_could_do_nothing_is_refused(names, options, message):
    tasks = {name: linear.task(linear.data(6, n)) for n, name in enumerate(names)}
    with pytest.raises(PlaitError, match=message):
        plait.Trainer(linear.network(*names), tasks, steps=1, **options).train()


def test_affinity_is_the_cosine_on_the_shared_layers(tmp_path):
    after, twin = ours("sum", steps=1, affinity_every=1, output=tmp_path)
    twin.load_state_dict(after)
    each = [torch.autograd.grad(losses_of(twin)[n], list(twin["a"][0].parameters())) for n in range(3)]
    flat = dict(zip(SCALES, (torch.cat([g.flatten() for g in own]) for own in each), strict=True))
    affinity = runs.log(tmp_path)[0]["affinity"]
    assert affinity["norms"] == pytest.approx(
        {task: own.norm().item() for task, own in flat.items()}, rel=1e-4
    )
    for a, others in affinity["cosines"].items():
        assert others == pytest.approx(
            {b: torch.cosine_similarity(flat[a], flat[b], 0).item() for b in flat if b != a}, abs=1e-4
        )


def test_affinity_changes_no_bit_of_the_run(uneven, tmp_path):
    for every in (0, 1):
        more = ["model.dropout=0.1", "train.mixing=interleaved", f"train.affinity_every={every}"]
        plait.train(uneven, tmp_path / str(every), overrides=more)
    assert runs.outcome(tmp_path / "0")[0] == runs.outcome(tmp_path / "1")[0]
    assert all("leaves" in line["affinity"]["cosines"]["intent"] for line in runs.log(tmp_path / "1"))


def test_affinity_leaves_a_modules_buffers_alone():
    class Remembering(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.zeros(3))
            self.register_buffer("ones", torch.ones(1).expand(3), persistent=False)

        def forward(self, x):
            self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
            return x * self.ones - self.mean

    def trained(every):
        network = linear.network("a", "b")
        network["a"][0].insert(0, Remembering())
        tasks = {name: linear.task(linear.data(9, n)) for n, name in enumerate("ab")}
        plait.Trainer(network, tasks, steps=4, batch_size=3, affinity_every=every).train()
        return runs.weights(network)

    runs.assert_equal_weights(trained(1), trained(0), tolerance=0)
