"""Homes, programs and streams to measure on."""

import json
import random
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from lab import WORK, Command, Cost, cost, project, run, with_calls

Json = dict[str, Any]


def program(steps: int, *, chain: bool, lane: str = "analyze", **more: Any) -> Path:
    each = [
        {"id": f"s{n}", "prompt": "Say ok.", "lane": lane, "dependsOn": [f"s{n - 1}"] * (chain and n > 0)}
        for n in range(steps)
    ]
    document = {"schemaVersion": "bullswarm.workflow.program.v3", "steps": each, **more}
    return project({"plan.json": json.dumps(document)}) / "plan.json"


class Home:
    def __init__(self) -> None:
        self.path = project({})
        self.env = {"BULLSWARM_HOME": str(self.path)}
        self.workspace = project({"README.md": "A project.\n"}, git=True)

    def run(self, *args: str | Path, **env: str) -> str:
        return run(["bullswarm", *args], self.workspace, **self.env, **env)

    def goal(self, plan: Path, goal: str = "Benchmark") -> Command:
        return ["workflow", "goal", goal, "--program", plan, "--again", "--concurrency=8", "--json"]

    def finish(self, plan: Path, calls: int, **env: str) -> Cost:
        command = ["bullswarm", *self.goal(plan), "--foreground"]
        return with_calls(calls, lambda: cost(command, self.workspace, **self.env, **env))

    def launch(self, plan: Path, goal: str = "Benchmark", **env: str) -> Json:
        return json.loads(self.run(*map(str, self.goal(plan, goal)), **env))

    def parked(self, steps: int = 3, goal: str = "Parked") -> Json:
        """A run that waits at the gate `go`."""
        gates = [{"id": "go", "dependsOn": [f"s{steps - 1}"]}]
        launched = self.launch(program(steps, chain=True, gates=gates), goal)
        self.run("workflow", "wait", launched["shortId"], "go")
        return launched

    @contextmanager
    def live(self, agents: int, agent: str, goal: str = "Newest") -> Iterator[str]:
        calls = WORK / "calls"
        calls.write_text("")
        short_id = self.launch(program(agents, chain=False), goal, AGENT=agent)["shortId"]
        while len(calls.read_text().split()) < agents:
            time.sleep(0.005)
        try:
            yield short_id
        finally:
            self.run("workflow", "cancel", short_id)


def base36(number: int) -> str:
    return (base36(number // 36) if number >= 36 else "") + "0123456789abcdefghijklmnopqrstuvwxyz"[
        number % 36
    ]


@cache
def with_finished_runs(count: int) -> Home:
    """Real runs of 1 to 10 steps, copied under new ids and dates, ten a day."""
    home, rng = Home(), random.Random(count)
    for steps in range(1, 11):
        goal = f"Make part {steps} of the parser accept what the specification allows, and test it"
        home.run(*map(str, home.goal(program(steps, chain=steps % 2 == 0), goal)), "--foreground")
    originals = sorted((home.path / "workflows").iterdir())
    for number in range(len(originals), count):
        original, at = rng.choice(originals), time.time() - number * 8640
        copy = original.with_name(f"wf-{base36(int(at * 1000))}-{rng.getrandbits(24):06x}")
        shutil.copytree(original, copy, ignore=shutil.ignore_patterns("task-*", "stream-*"))
        journal = (copy / "events.jsonl").read_text().replace(original.name, copy.name)
        journal = re.sub(r'"shortId":"\w+",', "", journal)
        day = datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT")
        (copy / "events.jsonl").write_text(re.sub(r"\d{4}-\d\d-\d\dT", day, journal))
    if (listed := json.loads(home.run("tui", "--json", "--all"))["count"]) != count:
        raise RuntimeError(f"{listed} runs are listed, not {count}")
    return home


def write_stream(megabytes: int) -> Path:
    """Claude Code's events for a long session: thoughts, tool calls, and results of 1 to 200 lines."""
    rng, path = random.Random(megabytes), WORK / "stream.jsonl"
    source = [line + "\n" for line in Path(__file__).read_text().splitlines()] * 3
    usage = {"input_tokens": 400, "cache_read_input_tokens": 60000, "output_tokens": 50}
    with path.open("w") as stream:
        while stream.tell() < megabytes * 1_000_000:
            call = f"toolu_{rng.getrandbits(64):x}"
            output = "".join(rng.sample(source, int(200 ** rng.random())))
            blocks = [
                ("assistant", {"type": "text", "text": "Next I read the file that the test names."}),
                (
                    "assistant",
                    {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "cat a.py"}},
                ),
                ("user", {"type": "tool_result", "tool_use_id": call, "content": output}),
            ]
            for role, block in blocks:
                message = {"id": call, "role": role, "content": [block], "usage": usage}
                event = {"type": role, "message": message, "session_id": "s", "parent_tool_use_id": None}
                print(json.dumps(event, separators=(",", ":")), file=stream)
    return path


def large_repository() -> Path:
    """50,000 tracked files, and 300,000 ignored ones."""
    files = {f"src/{n // 50}/{n % 50}.txt": f"file {n}\n" * 20 for n in range(50_000)}
    root = project(files | {".gitignore": "node_modules/\ntarget/\n"}, git=True)
    for n in range(300_000):
        folder = root / ("node_modules", "target")[n // 50 % 2] / str(n // 50)
        if n % 50 == 0:
            folder.mkdir(parents=True)
        (folder / str(n)).touch()
    return root
