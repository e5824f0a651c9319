"""Bullswarm's speed targets, each beside the peer that sets it."""

import json
import statistics
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import peers
from homes import Home, large_repository, program, with_finished_runs, write_stream
from lab import Terminal, cost, first_frame_in_tmux, median_seconds, percentile_95, run, seconds

Row = tuple[str, ...]
HEADER = ("Work", "Bullswarm", "Target", "From", "Met")
STEPS = 200


def row(work: str, ours: float, limit: float, basis: str = "", unit: str = "ms") -> Row:
    scale = 1000 if unit == "ms" else 1
    figures = (f"{float(f'{figure * scale:.3g}'):g} {unit}" for figure in (ours, limit))
    return (work, *figures, basis, "yes" if ours <= limit else "**no**")


def ms(duration: float) -> str:
    return f"{duration * 1000:.0f} ms"


def steps() -> Iterator[Row]:
    for chain, work in ((True, "in a chain"), (False, "8 at a time")):
        plan = program(STEPS, chain=chain)
        # Taking turns spreads any other load over both.
        pairs = [(Home().finish(plan, STEPS), peers.make(STEPS, chain=chain)) for _ in range(9)]
        ours, make = (statistics.median(each.seconds for each in side) for side in zip(*pairs, strict=True))
        yield row(f"{STEPS} agent steps {work}", ours, 3 * make, f"3 x make, {ms(make)}")
        if chain:
            ralph = peers.ralph(STEPS)[0]
            yield row(f"{STEPS} agent steps {work}", ours, ralph / 2, f"ralph-tui / 2, {ms(ralph)}")


def reads() -> Iterator[Row]:
    home, status = with_finished_runs(1000), peers.ralph(STEPS)[1]
    with home.live(1, "hold"):
        for verb, share in (("tui", 10), ("runs", 10), ("pools", 10), ("tui --all", 5)):
            args = [*verb.split(), "--json"]
            took = median_seconds(lambda args=args: home.run(*args), 31)
            yield row(
                f"`{verb} --json`, 1,000 runs",
                took,
                status / share,
                f"`ralph-tui status` / {share}, {ms(status)}",
            )
            if share == 10:
                peak = max(cost(["bullswarm", *args], **home.env).mib for _ in range(11))
                yield row(f"`{verb} --json`, memory", peak, 10, unit="MiB")


def control() -> Iterator[Row]:
    home, status = with_finished_runs(1000), peers.ralph(STEPS)[1]
    plan, launches, cancels = program(1, chain=False), [], []
    for _ in range(15):
        launch = ["workflow", "goal", "Launched", "--program", plan, "--json"]
        launches.append(seconds(lambda launch=launch: home.run(*launch, AGENT="hold")))
        home.run("workflow", "cancel", json.loads(home.run("tui", "--json"))["runs"][0]["shortId"])
        with home.live(1, "hold") as short_id:
            cancels.append(seconds(lambda short_id=short_id: home.run("workflow", "cancel", short_id)))
    yield row(
        "Detached launch", statistics.median(launches), status / 2, f"`ralph-tui status` / 2, {ms(status)}"
    )
    yield row("Cancel, until `cancelled` is printed", statistics.median(cancels), 0.1)


def journal_to_screen(terminal: Terminal, run_dir: Path) -> list[float]:
    journal, samples = run_dir / "events.jsonl", []
    first = len(journal.read_text().splitlines()) + 1
    with journal.open("a", buffering=1) as file:
        for sequence in range(first, first + 60):
            # Every cell differs from the rows before it, so the terminal gets the word whole.
            word = "QWXZ"[sequence % 4] * 8
            payload = {"id": f"steer-{sequence}", "message": word}
            event = {"sequence": sequence, "committedAt": datetime.now(UTC).isoformat()}
            line = json.dumps(event | {"type": "steering.received", "payload": payload})
            samples.append(terminal.answer_time(lambda line=line: print(line, file=file), word.encode()))
    return samples


def dashboard() -> Iterator[Row]:
    home = with_finished_runs(1000)
    parked = home.parked(goal="Newest")
    ours, mprocs = first_frame_in_tmux(["bullswarm"], "Newest", **home.env), peers.mprocs_first_frame()
    floor = first_frame_in_tmux(["sh", "-c", "echo ready; exec sleep 60"], "ready")
    yield row(
        "First frame in tmux, 1,000 runs",
        ours,
        mprocs / 2,
        f"mprocs / 2, {ms(mprocs)}; `echo` takes {ms(floor)}",
    )

    with Terminal(["bullswarm"], **home.env) as terminal:
        terminal.wait_for(b"Newest")
        cpu, _, mib = terminal.steady()
        yield row("Dashboard idle", cpu, 0.1, unit="% CPU")
        yield row("Dashboard idle, memory", mib, 20, unit="MiB")
        yield row(
            "Key to screen, 95th percentile",
            percentile_95([terminal.key_time("j") for _ in range(60)]),
            0.016,
        )
    with Terminal(["bullswarm", "tui", parked["shortId"]], **home.env) as terminal:
        terminal.wait_for(b"Timeline")
        latency = percentile_95(journal_to_screen(terminal, Path(parked["runDir"])))
        yield row("Journal write to screen, 95th percentile", latency, 0.05)
    home.run("workflow", "cancel", parked["shortId"])

    with home.live(8, "busy") as short_id, Terminal(["bullswarm", "tui", short_id], **home.env) as terminal:
        cpu, written, mib = terminal.steady()
        yield row("Dashboard, 8 agents live", cpu, 1, unit="% CPU")
        yield row("Dashboard, 8 agents live, output", written, 2, unit="KB/s")
        yield row("Dashboard, 8 agents live, memory", mib, 20, unit="MiB")


def decoding() -> Iterator[Row]:
    stream, plan = write_stream(100), program(1, chain=False)
    ours = statistics.median(Home().finish(plan, 1, AGENT="replay").seconds for _ in range(5))
    jq = median_seconds(lambda: run(["jq", "-c", ".type", stream]), 5)
    yield row("A run that decodes a 100 MB stream", ours, jq / 2, f"`jq -c .type` / 2, {ms(jq)}")


def writing() -> Iterator[Row]:
    home = Home()
    home.workspace = large_repository()

    def take(count: int) -> float:
        plan = program(count, chain=True, lane="build")
        return statistics.median(home.finish(plan, count, AGENT="write").seconds for _ in range(3))

    take(1)
    each, status = (
        (take(11) - take(1)) / 10,
        median_seconds(lambda: run(["git", "status"], home.workspace), 7),
    )
    yield row("A writing step, 50,000 + 300,000 files", each, 4 * status, f"4 x `git status`, {ms(status)}")
