"""The same work on make, ralph-tui and mprocs."""

import json
import os
import statistics
from functools import cache
from pathlib import Path

from lab import WORK, Cost, cost, first_frame_in_tmux, median_seconds, project, run, with_calls

MODULES = Path(os.environ["PEERS"]) / "node_modules"
AGENT = str(WORK / "bin/claude")
RALPH = (MODULES / "@oven/bun-linux-x64/bin/bun", "--no-install", MODULES / "ralph-tui/dist/cli.js")


def make(steps: int, *, chain: bool) -> Cost:
    names = " ".join(f"s{n}" for n in range(steps))
    rules = "".join(f"s{n}: {f's{n - 1}' if chain and n else ''}\n\t@{AGENT}\n" for n in range(steps))
    root = project({"Makefile": f".PHONY: all {names}\nall: {names}\n{rules}"})
    return with_calls(steps, lambda: cost(["make", "-j8"], root))


@cache
def ralph(steps: int) -> tuple[float, float]:
    """The seconds for a chain, with its pause between steps off, and for `status` afterwards."""
    config = 'configVersion = "2.1"\nagent = "claude"\ntracker = "json"\n'
    config += "iterationDelay = 0\nmaxIterations = 1000\nautoCommit = false\n"
    stories = [
        {
            "id": f"S-{n}",
            "title": f"step {n}",
            "description": "Say ok.",
            "acceptanceCriteria": ["ok"],
            "priority": 1,
            "passes": False,
            "dependsOn": [f"S-{n - 1}"] if n else [],
        }
        for n in range(steps)
    ]
    plan = json.dumps({"name": "chain", "userStories": stories})
    command = [*RALPH, "run", "--prd", "prd.json", "--no-setup", "--no-notify", "--headless"]
    roots = [project({".ralph-tui/config.toml": config, "prd.json": plan}, git=True) for _ in range(5)]
    chains = [with_calls(steps, lambda root=root: cost(command, root)).seconds for root in roots]
    # Its exit code is the state of the session.
    status = median_seconds(lambda: run([*RALPH, "status", "--json"], roots[0], ok=(0, 1, 2)))
    return statistics.median(chains), status


def mprocs_first_frame() -> float:
    procs = {f"step{n}": {"cmd": [AGENT], "autostart": False} for n in range(200)}
    root = project({"mprocs.json": json.dumps({"procs": procs})})
    return first_frame_in_tmux([MODULES / "mprocs/mprocs-0.9.6-linux-x86_64-musl/mprocs"], "step1", root)
