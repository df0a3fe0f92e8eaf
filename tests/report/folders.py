"""Run and comparison folders with made-up numbers."""

import json
import random
from itertools import combinations, pairwise
from math import exp


def write_run(
    folder, tasks=("intent", "slots", "topic"), labels=("a", "b", "c"), lines=40, text="my card", **parts
):
    """Each task has a dataset of its name. `parts` replace keys of the results."""
    draw = random.Random(0)
    folder.mkdir(parents=True, exist_ok=True)
    record = {"plait_run": 1, "steps": 10 * lines, "metrics": dict.fromkeys(tasks, "accuracy")}
    (folder / "run.json").write_text(json.dumps(record))
    (folder / "config.yaml").write_text(f"tasks: {list(tasks)}\n", encoding="utf-8")

    def scores(progress):
        loss = 0.2 + 2 * exp(-5 * progress) + 0.1 * draw.random()
        return {"rows": 700, "loss": loss, "accuracy": 1 - loss / 2.5, "macro_f1": 0.9 - loss / 3}

    log, drawn = [], dict.fromkeys(tasks, 0)
    for line in range(1, lines + 1):
        drawn = {task: rows + draw.randint(20, 30) * (n + 1) for n, (task, rows) in enumerate(drawn.items())}
        common = {"step": 10 * line, "seconds": 1.5 * line, "rows": sum(drawn.values())}
        own = {task: scores(line / lines) for task in tasks}
        train = common | {"split": "train", "tasks": own, "datasets": drawn}
        if len(tasks) > 1:
            for n, task in enumerate(tasks):
                own[task]["weight"] = 1 + (n % 5 - 1) * line / lines / 4
            if line % 10 == 0:
                train["affinity"] = affinity(tasks)
        log.append(train)
        if line % 5 == 0:
            log.append(
                common | {"split": "validation", "tasks": {t: scores(0.7 * line / lines) for t in tasks}}
            )
    write_log(folder, log)

    classes = {
        label: {"precision": draw.random(), "recall": draw.random(), "f1": draw.random(), "support": 30}
        for label in labels
    }
    pairs = [{"actual": a, "predicted": b} for a, b in pairwise(labels[:21])]
    confusions = [pair | {"count": 20 - n} for n, pair in enumerate(pairs)]
    mistakes = [pair | {"text": text, "where": "test.csv line 12", "confidence": 0.97} for pair in pairs]
    results = {
        "step": 9 * lines,
        "validation": {task: scores(0.7) for task in tasks},
        "test": {task: scores(0.6) for task in tasks},
        "per_class": {"test": dict.fromkeys(tasks, classes)},
        "confusions": {"test": dict.fromkeys(tasks, confusions)},
        "mistakes": {"test": dict.fromkeys(tasks, mistakes)},
    }
    (folder / "results.json").write_text(json.dumps(results | parts))
    return folder


def write_log(folder, lines):
    (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def affinity(tasks):
    draw = random.Random(1)
    cosines = {task: {} for task in tasks}
    for one, other in combinations(tasks, 2):
        cosines[one][other] = cosines[other][one] = draw.uniform(-0.3, 0.4)
    return {"norms": {task: draw.uniform(0.5, 3) for task in tasks}, "cosines": cosines}


def write_comparison(folder, tasks=("intent", "slots", "topic", "text"), arms=("shared",)):
    """The tasks are in turn helped, hurt and neither. The last is scored by its perplexity."""

    def result(mean):
        return {"scores": [mean - 0.01, mean, mean + 0.01], "mean": mean}

    def task(n):
        verdict, gain = [("helped", 0.04), ("hurt", -0.03), ("no clear difference", 0.005)][n % 3]
        metric, alone, unit = ("perplexity", 60, -100) if n == len(tasks) - 1 else ("accuracy", 0.8, 1)
        difference, margin = gain * unit, 0.015 * abs(unit)
        interval = [difference - margin, difference + margin]
        arm = result(alone + difference) | {
            "difference": difference,
            "interval": interval,
            "verdict": verdict,
        }
        own = {"metric": metric, "split": "test", "rows": 700}
        return own | {"alone": result(alone), "arms": dict.fromkeys(arms, arm)}

    cost = {"parameters": 22_700_000, "training_seconds": 310.0, "prediction_seconds": 1.25}
    runs = {arm: [f"arm #{n}/seed-{seed}" for seed in range(3)] for n, arm in enumerate(["alone", *arms])}
    comparison = {
        "plait_comparison": 1,
        "seeds": [0, 1, 2],
        "tasks": {name: task(n) for n, name in enumerate(tasks)},
        "costs": {"alone": {key: 4 * value for key, value in cost.items()}} | dict.fromkeys(arms, cost),
        "affinity": affinity(tasks),
        "suggestion": {"groups": [tasks[:1], tasks[1:]], "configs": ["suggested-1.yaml", "suggested-2.yaml"]},
        "runs": runs,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "comparison.json").write_text(json.dumps(comparison))
    return folder
