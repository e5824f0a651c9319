"""Instruments: stopwatches, memory and CPU readings, and a terminal."""

import fcntl
import os
import pty
import re
import select
import shlex
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

WORK = Path(os.environ["WORK"])
now = time.perf_counter

Command = Sequence[str | int | Path]


def run(command: Command, cwd: Path = WORK, ok: Sequence[int] = (0,), **env: str) -> str:
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode not in ok:
        sys.exit(f"{command} exited {done.returncode}\n{done.stdout[-900:]!r}\n{done.stderr[-900:]!r}")
    return done.stdout.decode()


def seconds(work: Callable[[], object]) -> float:
    start = now()
    work()
    return now() - start


def median_seconds(work: Callable[[], object], times: int = 15) -> float:
    return statistics.median(seconds(work) for _ in range(times))


def percentile_95(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=20)[-1]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mib: float


def cost(command: Command, cwd: Path = WORK, ok: Sequence[int] = (0,), **env: str) -> Cost:
    """One run's wall time, and the peak memory of its largest process."""
    report = WORK / "rss"
    wall = seconds(lambda: run(["time", "-qf%M", "-o", report, *command], cwd, ok, **env))
    return Cost(wall, int(report.read_text()) / 1024)


def project(files: dict[str, str], *, git: bool = False) -> Path:
    root = Path(tempfile.mkdtemp(dir=WORK))
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    if git:
        identity = ["config user.name bench", "config user.email bench@example.invalid"]
        for words in ["init -qb main", *identity, "config gc.auto 0", "add -A", "commit -qm start"]:
            run(["git", *words.split()], root)
    return root


def with_calls(expected: int, work: Callable[[], Cost]) -> Cost:
    """Refuses a figure unless the agent was called exactly as often as it should have been."""
    calls = WORK / "calls"
    calls.write_text("")
    result = work()
    if (made := len(calls.read_text().split())) != expected:
        sys.exit(f"{made} agent calls, not {expected}")
    return result


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


class Terminal:
    """A program on a 120x40 pseudo-terminal."""

    def __init__(self, command: Command, cwd: Path = WORK, **env: str) -> None:
        self.fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.started = now()
        self.process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env=os.environ | env,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def read(self, timeout: float) -> bytes:
        return os.read(self.fd, 1 << 16) if select.select([self.fd], [], [], timeout)[0] else b""

    def wait_for(self, pattern: bytes) -> None:
        seen = b""
        while not re.search(pattern, seen):
            if not (more := self.read(20)):
                sys.exit(f"{pattern!r} never appeared: {seen[-900:]!r}")
            seen += more

    def drain(self, duration: float) -> int:
        """Reads for this long, and returns the number of bytes."""
        end, count = now() + duration, 0
        while (left := end - now()) > 0:
            count += len(self.read(left))
        return count

    def answer_time(self, cause: Callable[[], object], pattern: bytes = b".") -> float:
        self.drain(0.06)
        return seconds(lambda: (cause(), self.wait_for(pattern)))

    def key_time(self, key: str) -> float:
        return self.answer_time(lambda: os.write(self.fd, key.encode()))

    def steady(self, duration: float = 20) -> tuple[float, float, float]:
        """Percent of a core, KB a second written, and resident MiB."""
        self.drain(3)
        before = cpu_seconds(self.process.pid)
        written = self.drain(duration)
        used = cpu_seconds(self.process.pid) - before
        return used / duration * 100, written / duration / 1000, resident_mib(self.process.pid)


@contextmanager
def tmux_server() -> Iterator[Command]:
    tmux = ["tmux", "-S", str(project({}) / "tmux"), "-f", "/dev/null"]
    run([*tmux, "new-session", "-d", "sleep 600"])
    try:
        yield tmux
    finally:
        run([*tmux, "kill-server"])


def first_frame_in_tmux(command: Command, marker: str, cwd: Path = WORK, **env: str) -> float:
    """The median time until `marker` is on the screen, tmux's own cost included."""
    line = "exec " + shlex.join(map(str, command))
    variables = [word for name, value in env.items() for word in ("-e", f"{name}={value}")]
    samples = []
    with tmux_server() as tmux:
        for number in range(15):
            start = now()
            session = ["new-session", "-d", "-s", f"s{number}", "-x120", "-y40", "-c", cwd]
            pid = int(run([*tmux, *session, *variables, "-PF#{pane_pid}", line]))
            while marker not in (screen := run([*tmux, "capture-pane", "-pt", f"s{number}"])):
                if now() - start > 20:
                    sys.exit(f"{marker} never appeared:\n{screen}")
            samples.append(now() - start)
            os.kill(pid, signal.SIGKILL)
    return statistics.median(samples)
