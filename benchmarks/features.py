"""Every feature beside a plain baseline, worst ratio first: python benchmarks/features.py [name ...]

A name picks the groups that have it among their words: `tag`, `balancer`, `cli`, `http`, `http,onnx`.
The ratio is the baseline's time over Plait's, so under 1 Plait is slower. The baselines, in `plain/`, have
the same layers, sort rows by length, decode each file once and use fused AdamW.
"""

import logging
import re
import sys
import time
import warnings
from functools import partial

from feature_cases import commands, python, served
from feature_cases.cases import CASES
from feature_cases.race import HEADER
from feature_cases.stored import FORMATS

from plait.console import console

GROUPS = {f"python {name}": partial(python.model, name) for name in CASES}
GROUPS |= {"python own module": python.own_module, "python generation": python.generation}
GROUPS |= {f"python export {form}": partial(python.export, form) for form in FORMATS}
GROUPS |= {f"cli {name}": partial(commands.model, name) for name in CASES}
GROUPS |= {"cli embed": partial(commands.answers, "embed", "classify"), "cli generation": commands.generation}
GROUPS |= {f"cli export {form}": partial(commands.export, form) for form in FORMATS}
SERVED = [name for name, case in CASES.items() if case.predicts] + FORMATS[1:]
GROUPS |= {f"http {name}": partial(served.model, name) for name in SERVED}


def words(text):
    return set(re.findall(r"\w+", text))


def main(names):
    if unknown := [name for name in names if not any(words(name) <= words(group) for group in GROUPS)]:
        sys.exit(f"No group is called {unknown[0]}. They are: {'; '.join(GROUPS)}.")
    console.quiet, results, start = True, [], time.perf_counter()
    warnings.simplefilter("ignore")
    logging.getLogger().setLevel(logging.ERROR)
    for group, measure in GROUPS.items():
        if any(words(name) <= words(group) for name in names or [""]):
            for result in measure():
                print(result.line(), file=sys.stderr)
                results.append(result)
    print(HEADER)
    for result in sorted(results, key=lambda own: own.theirs / own.ours):
        print(result.line())
    slower = sum(own.ours > own.theirs for own in results)
    print(f"{slower} of {len(results)} are slower. It took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
