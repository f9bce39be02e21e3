"""Runs the tests' own generators on many more cases, and counts what became of them.

python -m benchmarks.soundness [--cases N] [--seed TEXT] [--only NAME]
"""

import argparse
import sys
import traceback
from collections import Counter

from tests.assumptions.oracle import check_assumed_answer
from tests.bounding.oracle import check_formula_bounds
from tests.identification.fusion.problems import check_fusion
from tests.identification.oracle import check_answer
from tests.kernel.chains import check_chain
from tests.kernel.orders import check_order
from tests.linear.oracle import check_linear_answer, check_linear_forgery
from tests.verification.populations import check_claim
from tests.verification.saved.tampering import check_tampering

CHECKS = {
    "chains": (check_chain, 0.199),
    "orders": (check_order, 0.148),
    "claims": (check_claim, 0.001),
    "bounds": (check_formula_bounds, 0.001),
    "answers": (check_answer, 0.25),
    "assumptions": (check_assumed_answer, 0.001),
    "tables": (check_fusion, 0.15),
    "files": (check_tampering, 0.05),
    "linear": (check_linear_answer, 0.1),
    "forged-linear": (check_linear_forgery, 0.1),
}
"""Each with its share of the cases."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", default="fresh")
    parser.add_argument("--only", choices=CHECKS)
    given, faults = parser.parse_args(), 0
    for name, (check, share) in CHECKS.items():
        counts: Counter[str] = Counter()
        for number in range(round(given.cases * share) if given.only in (None, name) else 0):
            seed = f"{given.seed} {number}"
            try:
                counts[check(seed)] += 1
            except Exception:
                counts["FAULT"] += 1
                print(f"{name}, seed {seed!r}: {traceback.format_exc(-2)}", flush=True)
        faults += counts["FAULT"]
        print(f"{name}: {counts.total():,} cases: {dict(counts.most_common())}", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
