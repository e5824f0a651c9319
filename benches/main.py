"""Runs the cases that are named, or all of them. Start it through run.sh."""

import sys

import scale
import targets

TABLES = [
    (
        targets.HEADER,
        [targets.steps, targets.reads, targets.control, targets.dashboard, targets.decoding, targets.writing],
    ),
    (scale.GROWTH_HEADER, [scale.growth]),
    (scale.VERBS_HEADER, [scale.verbs]),
]


def show(row: targets.Row) -> None:
    print("| " + " | ".join(row) + " |", flush=True)


def main(wanted: list[str]) -> None:
    known = [case.__name__ for _, cases in TABLES for case in cases]
    if not set(wanted) <= set(known):
        sys.exit(f"the cases are: {' '.join(known)}")
    for header, cases in TABLES:
        if chosen := [case for case in cases if not wanted or case.__name__ in wanted]:
            show(header)
            show(("---",) * len(header))
            for case in chosen:
                for row in case():
                    show(row)
            print()


if __name__ == "__main__":
    main(sys.argv[1:])
