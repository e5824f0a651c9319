"""Ten times the size, and every other verb through each interface."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from homes import Home, program, with_finished_runs, write_stream
from lab import Cost, Terminal, cost, median_seconds, percentile_95, seconds
from targets import Row

GROWTH_HEADER = ("Work", "Size", "Figure", "Ten times the size", "Growth")
VERBS_HEADER = ("Interface", "Call", "10 runs, 10 steps", "10,000 runs, 1,000 steps")


def grows(work: str, size: int, measure: Callable[[int], dict[str, tuple[float, str]]]) -> Iterator[Row]:
    small, large = measure(size), measure(size * 10)
    for name, (figure, unit) in small.items():
        more = large[name][0]
        yield (
            f"{work}: {name}",
            f"{size:,}",
            f"{figure:,.1f} {unit}",
            f"{more:,.1f} {unit}",
            f"{more / figure:.1f}x",
        )


def figures(name: str, taken: Cost) -> dict[str, tuple[float, str]]:
    return {name: (taken.seconds * 1000, "ms"), f"{name}, memory": (taken.mib, "MiB")}


def read_figures(home: Home, name: str, *args: str) -> dict[str, tuple[float, str]]:
    took = median_seconds(lambda: home.run(*args), 5)
    return figures(name, Cost(took, cost(["bullswarm", *args], **home.env).mib))


def screen_figures(
    home: Home, marker: bytes, keys: str, *args: str, focus: str = ""
) -> dict[str, tuple[float, str]]:
    with Terminal(["bullswarm", "tui", *args], **home.env) as terminal:
        terminal.wait_for(marker)
        first = time.perf_counter() - terminal.started
        os.write(terminal.fd, focus.encode())
        cpu, _, mib = terminal.steady(5)
        scrolling = percentile_95([terminal.key_time(key) for key in keys * 100])
    return {
        "first frame": (first * 1000, "ms"),
        "scrolling": (scrolling * 1000, "ms"),
        "dashboard CPU": (cpu, "%"),
        "dashboard memory": (mib, "MiB"),
    }


def many_runs(count: int) -> dict[str, tuple[float, str]]:
    home = with_finished_runs(count)
    listed = read_figures(home, "`tui --json`", "tui", "--json") | read_figures(
        home, "`--all`", "tui", "--json", "--all"
    )
    return listed | screen_figures(home, b"parser", "jj")


def many_steps(count: int) -> dict[str, tuple[float, str]]:
    home = Home()
    ran = figures("a chain", home.finish(program(count, chain=True), count))
    ran |= figures("8 at a time", home.finish(program(count, chain=False), count))
    short_id = json.loads(home.run("tui", "--json", "--all"))["runs"][0]["shortId"]
    ran |= read_figures(home, "`--summary`", "workflow", "runs", "result", short_id, "--summary")
    return ran | screen_figures(home, b"Timeline", "\x15\x04", short_id, focus="\t")


def many_live(count: int) -> dict[str, tuple[float, str]]:
    home = Home()
    with ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(home.live(1, "busy"))
        return read_figures(home, "`tui --json`", "tui", "--json") | screen_figures(home, b"Newest", "jk")


def long_stream(megabytes: int) -> dict[str, tuple[float, str]]:
    write_stream(megabytes)
    # Otherwise the system is still writing the stream out while it is read.
    os.sync()
    taken = [Home().finish(program(1, chain=False), 1, AGENT="replay") for _ in range(3)]
    return figures("decoding", sorted(taken, key=lambda it: it.seconds)[1])


def growth() -> Iterator[Row]:
    yield from grows("Runs in the home", 1000, many_runs)
    yield from grows("Steps in a run", 1000, many_steps)
    yield from grows("Live runs", 10, many_live)
    yield from grows("MB of stream", 100, long_stream)


READS = [
    "--version",
    "runs --json",
    "runs --all --limit 20",
    "pools --json",
    "home status",
    "tui RUN --json",
    "tui RUN --overview",
    "workflow runs show RUN",
    "workflow events RUN",
    "workflow watch RUN --once",
    "workflow wait RUN s0",
    "workflow history RUN",
    "workflow action show RUN s0",
    "workflow plan export RUN",
    "workflow plan contract",
    "workflow rewind RUN s0",
    "workflow steer RUN note",
    "run --lane analyze --dry-run task",
    "run --lane analyze task",
]


def mcp_times(home: Home, short_id: str) -> dict[str, float]:
    with subprocess.Popen(
        ["bullswarm", "mcp"],
        env=os.environ | home.env,
        cwd=home.workspace,
        stdin=-1,
        stdout=-1,
        bufsize=1,
        text=True,
    ) as server:
        assert server.stdin and server.stdout
        requests, replies = server.stdin, server.stdout

        def ask(method: str, **params: Any) -> None:
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=requests)
            if json.loads(reply := replies.readline())["result"].get("isError"):
                raise RuntimeError(reply)

        client = {"name": "bench", "version": "0"}
        times = {
            "start": seconds(
                lambda: ask("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=client)
            )
        }
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=requests)
        tools = {
            "list": {},
            "inspect": {"run": short_id},
            "wait": {"run": short_id},
            "steer": {"run": short_id, "message": "note"},
            "run": {"lane": "analyze", "task": "Say ok."},
        }
        for tool, given in tools.items():
            times[tool] = median_seconds(
                lambda tool=tool, given=given: ask("tools/call", name=f"bullswarm_{tool}", arguments=given), 7
            )
        return times


def screen_times(home: Home, short_id: str, keys: dict[str, str]) -> dict[str, float]:
    times = {}
    with Terminal(["bullswarm", "tui", short_id], **home.env) as terminal:
        terminal.wait_for(b"Timeline")
        for name, key in keys.items():
            times[name] = terminal.key_time(key)
            terminal.key_time("\x1b")
    return times


SCREENS = {"open a phase": "\r", "technical": "v", "help": "?", "palette": ":"}


def verb_times(runs: int, steps: int) -> dict[tuple[str, str], float]:
    home = with_finished_runs(runs)
    short_id = home.parked(steps)["shortId"]
    times = {}
    for verb in READS:
        args = verb.replace("RUN", short_id).split()
        times["Command line", f"`{verb}`"] = median_seconds(lambda args=args: home.run(*args), 7)
    times |= {("MCP", tool): took for tool, took in mcp_times(home, short_id).items()}
    times |= {("Dashboard", name): took for name, took in screen_times(home, short_id, SCREENS).items()}
    times["Command line", "`workflow continue RUN go`"] = seconds(
        lambda: home.run("workflow", "continue", short_id, "go")
    )
    home.run("workflow", "wait", short_id)
    return times


def verbs() -> Iterator[Row]:
    small, large = verb_times(10, 10), verb_times(10_000, 1000)
    for call in sorted(small, key=lambda call: call[0]):
        yield (*call, f"{small[call] * 1000:.1f} ms", f"{large[call] * 1000:.1f} ms")
