"""Text training beside Hugging Face `Trainer`: python benchmarks/text_training.py [case ...]

Times run from the start of the first step to the end of the last, with no warm-up left out.
"""

import sys

from harness import isolated, product_rates, trained_seconds
from text_cases import CASES


def peer(case, grouped):
    import text_peer

    return text_peer.train(case, grouped)


def ours(case, onednn=True):
    from plait.engine.kernels import products

    products.WIDE_VECTORS &= onednn
    return trained_seconds(case.config())


def main(names):
    rates, _ = isolated(product_rates)
    print("Matrix products:", ", ".join(f"{name} {rate:.0f} GFLOP/s" for name, rate in rates.items()))
    for name in names:
        case = CASES[name]
        (padded, tokens, parameters), padded_peak = isolated(peer, case, False)
        (grouped, *_), grouped_peak = isolated(peer, case, True)
        sides = {
            "Trainer, dynamic padding": (padded, padded_peak),
            "Trainer, length-grouped": (grouped, grouped_peak),
            "Plait without oneDNN": isolated(ours, case, False),
            "Plait": isolated(ours, case),
        }
        print(f"\n{name}: {case.encoder}, {case.steps} steps, {tokens:,} real tokens")
        print(" " * 26 + " tokens/s  x padded  x grouped  GFLOP/s  of best  peak MB")
        for side, (seconds, peak) in sides.items():
            useful = 6 * parameters * tokens / seconds / 1e9
            ratios = f"{padded / seconds:10.2f}{grouped / seconds:11.2f}"
            share = f"{useful:9.0f}{useful / max(rates.values()):9.0%}"
            print(f"{side:26}{tokens / seconds:9,.0f}{ratios}{share}{peak:9,.0f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
