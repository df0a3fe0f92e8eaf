"""Which tasks to train together, where sharing everything hurt some."""

from collections.abc import Mapping, Sequence
from statistics import fmean

FRIENDLY = 0.1  # a mean cosine; those of unrelated tasks stay nearer to 0


def groups(
    tasks: Sequence[str], hurt: Sequence[str], cosines: Mapping[str, Mapping[str, float]]
) -> list[list[str]]:
    """The tasks that were not hurt stay together. A hurt one leaves, and never keeps its worst partner.

    It joins others that left if they agree, and takes along those that are nearer to it than to the rest.
    """

    def affinity(task: str, others: Sequence[str]) -> float:
        return fmean([cosines.get(task, {}).get(other, 0.0) for other in others if other != task] or [0.0])

    rest, apart = [task for task in tasks if task not in hurt], list[list[str]]()
    worst = {task: min((t for t in tasks if t != task), key=lambda t: affinity(task, [t])) for task in hurt}

    def suits(task: str, group: Sequence[str]) -> bool:
        clashes = any(worst.get(task) == other or worst.get(other) == task for other in group)
        return not clashes and affinity(task, group) >= FRIENDLY

    for task in hurt:
        home = next((group for group in apart if suits(task, group)), [])
        if not home:
            apart.append(home)
        home.append(task)
        home += [own for own in rest if suits(own, home) and affinity(own, home) > affinity(own, rest)]
        rest = [own for own in rest if own not in home]
    return [sorted(group, key=tasks.index) for group in [*apart, rest] if group]
