"""Models on disk, as Plait and as the baseline store them."""

from functools import cache, partial

import torch
from plain import exported
from plain import model as plain

import plait
from feature_cases.cases import CASES, CLASSIFY
from feature_cases.data import scratch

FORMATS = ["huggingface", "onnx", "int8"]
CALIBRATION = 128  # rows that int8 is measured on


@cache
def trained(case_name):
    ours, theirs, case = scratch() / "ours", scratch() / "theirs", CASES[case_name]
    plait.train(case.config(rows := case.rows(case.trained[0]))).save(ours)
    torch.save(plain.train(case, rows), theirs)
    return ours, theirs


@cache
def export_folders(form, case_name):
    return scratch() / "ours", scratch() / "theirs"


def exporters(form, case_name):
    """For each side, a function that exports a classifier into its own of the `export_folders`."""
    (run, file), (ours, theirs) = trained(case_name), export_folders(form, case_name)
    rows = CLASSIFY.rows(CALIBRATION)
    options = {"quantize": "int8", "data": rows} if form == "int8" else {"to": form}
    return (
        partial(plait.export, run, ours, overwrite=True, **options),
        partial(exported.write, file, theirs, form, rows),
    )


def stored(name):
    """The case and both sides' models, by the name of a case or of a format."""
    if name in CASES:
        return CASES[name], *trained(name)
    for folder, export in zip(export_folders(name, "classify"), exporters(name, "classify"), strict=True):
        if not folder.exists():
            export()
    return CLASSIFY, *export_folders(name, "classify")
