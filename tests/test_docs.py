"""The manual's examples run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

from support.runs import invoke

from plait.demo import CONFIG

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readme(encoder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CONFIG.with_name("tickets-test.csv"), "tickets.csv")
    shutil.copy(CONFIG.with_name("entities-test.conll"), "entities.conll")
    quick = f"model: {{text: {{pretrained: '{encoder}'}}}}\ntrain: {{steps: 2}}\n"
    Path("support.yaml").write_text(blocks("README.md", "yaml")[0] + quick)
    for line in blocks("README.md", "sh")[1].splitlines():
        invoke(*shlex.split(line, comments=True)[1:])
    exec(blocks("README.md", "python")[0], {})
    assert len(Path("answers.jsonl").read_text().splitlines()) == 120
    assert "'words': ['The', 'kettle'" in capsys.readouterr().out


def test_your_own_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("docs/own-module.md", "python")[0], names := {})
    assert names["results"]["validation"]["sign"]["accuracy"] > 0.8
