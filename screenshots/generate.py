"""Makes every picture in this folder from the real dashboard, on the demo's scripted agents.

    python3 screenshots/generate.py

It needs tmux, fontconfig, the fonts named in paint.py, and `pip install pillow fonttools`.
"""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from paint import paint
from PIL import Image

HERE = Path(__file__).resolve().parent
TOOLS = ["sh", "cat", "sleep", "sed", "awk", "grep"]
FRAME_SECONDS = 0.25
ROUND_TRIP = """. ./parse.sh; . ./format.sh
for text in 250ms 2s 2.5s; do
  back=$(format "$(parse $text)")
  if [ "$back" = $text ]; then echo "ok: $text"; else echo "FAILED: $text came back as $back"; exit 1; fi
done
"""


class Studio:
    """A tmux server of our own, whose programs see nothing of this machine's agents or settings."""

    def __init__(self, root: Path, binary: Path) -> None:
        self.root = root
        (root / "bin").mkdir()
        for program in [binary, *(Path(shutil.which(tool) or tool) for tool in TOOLS)]:
            (root / "bin" / program.name).symlink_to(program)
        self.env = {
            "PATH": f"{root}/bin",
            "HOME": str(root),
            "TMPDIR": str(root),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "BULLSWARM_NO_PACKAGED_PROVIDERS": "1",
        }

    def tmux(self, *args: str) -> str:
        server = ["tmux", "-u", "-S", f"{self.root}/tmux", "-f", "/dev/null"]
        return subprocess.check_output([*server, *args], text=True)

    def bullswarm(self, *args: str) -> Any:
        command = ["bullswarm", *args, "--json"]
        return json.loads(subprocess.run(command, env=self.env, stdout=subprocess.PIPE).stdout)

    def launch(self, goal: str, project: str, program: dict[str, Any]) -> str:
        directory = shutil.copytree(HERE.parent / "src/cli/demo/project", self.root / project)
        plan = self.root / f"{project}.json"
        plan.write_text(json.dumps({"schemaVersion": "bullswarm.workflow.program.v3", **program}))
        return self.bullswarm("workflow", "goal", goal, f"--cwd={directory}", f"--program={plan}")["shortId"]


class Screen:
    def __init__(self, studio: Studio, size: tuple[int, int], *args: str, **env: str) -> None:
        self.studio, self.columns = studio, size[0]
        variables = [f"{name}={value}" for name, value in {**studio.env, **env}.items()]
        shape = ["-x", str(size[0]), "-y", str(size[1])]
        self.pane = studio.tmux(
            "new", "-dP", *shape, "env", "-i", *variables, "bullswarm", "tui", *args
        ).strip()

    def press(self, *keys: str) -> "Screen":
        for key in keys:
            self.studio.tmux("send-keys", "-t", self.pane, key)
            time.sleep(0.1)
        return self

    def text(self) -> str:
        return self.studio.tmux("capture-pane", "-p", "-t", self.pane)

    def sees(self, *wanted: str) -> "Screen":
        deadline = time.monotonic() + 60
        while not all(words in self.text() for words in wanted):
            assert time.monotonic() < deadline, f"no {wanted} in\n{self.text()}"
            time.sleep(0.02)
        return self

    def capture(self) -> tuple[str, int]:
        text = self.text()
        assert self.studio.root.name not in text and str(HERE.parent) not in text, f"a local path in\n{text}"
        return self.studio.tmux("capture-pane", "-p", "-e", "-N", "-t", self.pane), self.columns


def film(studio: Studio, run: str) -> tuple[list[tuple[str, int]], dict[str, tuple[str, int]]]:
    """Films the demo, and takes stills of it on other terminals while the repair is under way."""
    camera = Screen(studio, (112, 28), run, "--theme=dark").sees("Timeline")
    cameras = {
        "wide": Screen(studio, (120, 26), run, "--theme=dark"),
        "light": Screen(studio, (120, 26), run, "--theme=light"),
        "narrow": Screen(studio, (55, 30), run, "--theme=dark"),
        "ascii": Screen(studio, (120, 26), run, LANG="C"),
        "cancel": Screen(studio, (120, 26), run, "--theme=dark").sees("Timeline").press("c"),
        "quota": Screen(studio, (120, 22), "--theme=dark").sees("Runs").press("u"),
    }
    frames, stills = [], {}

    def roll(seconds: float) -> None:
        for _ in range(round(seconds / FRAME_SECONDS)):
            frames.append(camera.capture())
            time.sleep(FRAME_SECONDS)

    while "✓ verified" not in camera.text():
        assert len(frames) < 600, camera.text()
        roll(FRAME_SECONDS)
        if not stills and "fix-format ·" in camera.text() and "last 3 of 6" in camera.text():
            stills = {name: screen.capture() for name, screen in cameras.items()}
    roll(2)
    for keys, seconds in [(["d", "j"], 2.4), (["s"], 2.4), (["u"], 2.4), (["Escape"], 1)]:
        camera.press(*keys)
        roll(seconds)
    return frames, stills


def control_room(studio: Studio, demo: str) -> dict[str, tuple[str, int]]:
    """Adds runs that need the user, and takes stills of the screens beyond the run's own."""
    fix = {"id": "fix-parser", "phase": "Fix", "lane": "build", "prompt": "Accept decimals."}
    check = {"type": "command", "cmd": "sh round-trip.sh"}
    docs = {"id": "docs", "phase": "Docs", "dependsOn": ["fix-parser"], "run": "true"}
    gate = {"id": "ship", "dependsOn": ["fix-format"], "note": "Publish 2.0 to the registry?"}
    publish = {"id": "publish", "phase": "Publish", "dependsOn": ["ship"], "run": "true"}
    studio.launch(
        "Check the shell scripts' syntax", "scripts", {"steps": [{"id": "lint", "run": "sh -n parse.sh"}]}
    )
    release = studio.launch(
        "Release 2.0", "library", {"steps": [{**fix, "id": "fix-format"}, publish], "gates": [gate]}
    )
    studio.bullswarm("workflow", "wait", release, "ship")
    failing = studio.launch(
        "Make durations round-trip", "parser", {"steps": [{**fix, "retry": 0, "evidence": [check]}, docs]}
    )
    (studio.root / "parser/round-trip.sh").write_text(ROUND_TRIP)
    studio.bullswarm("workflow", "wait", failing, "fix-parser")
    soak = studio.launch(
        "Soak-test the importer", "importer", {"steps": [{"id": "soak", "phase": "Soak", "run": "sleep 600"}]}
    )

    def still(size: tuple[int, int], run: list[str], keys: str, wanted: str) -> tuple[str, int]:
        return (
            Screen(studio, size, *run, "--theme=dark")
            .sees("q detach")
            .press(*keys.split())
            .sees(wanted)
            .capture()
        )

    try:
        return {
            "needs-you": still((120, 24), [], "j", "FAILED"),
            "decision": still((55, 30), [failing], "!", "Your call"),
            "agent": still((120, 30), [demo], "g j Enter Enter BTab", "[Activity]"),
            "changes": still((120, 20), [demo], "d j", "@@"),
            "schedule": still((120, 23), [demo], "s j j j j", "Longest"),
            "spend": still((120, 14), [], "$", "By pool"),
            "palette": still((120, 24), [failing], ": r e", "Rerun"),
        }
    finally:
        studio.bullswarm("workflow", "cancel", soak)


def save_animation(frames: list[tuple[str, int]], path: Path) -> None:
    """One palette for every frame keeps the file small."""
    images = [paint(*frame, size=15) for frame in frames]
    samples = images[:: len(images) // 12]
    strip = Image.new("RGB", (images[0].width, images[0].height * len(samples)))
    for place, image in enumerate(samples):
        strip.paste(image, (0, place * image.height))
    palette = strip.quantize(255, Image.Quantize.MAXCOVERAGE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    first.save(path, save_all=True, append_images=rest, duration=FRAME_SECONDS * 1000, loop=0)


def main() -> None:
    build = subprocess.check_output(
        ["cargo", "build", "--message-format=json-render-diagnostics"], cwd=HERE, text=True
    )
    binary = next(filter(None, (json.loads(line).get("executable") for line in build.splitlines())))
    with tempfile.TemporaryDirectory() as scratch:
        studio = Studio(Path(scratch).resolve(), Path(binary))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["bullswarm", "demo", "--keep", "--pace=1.1"], env=studio.env, **quiet):
            while not (runs := list(studio.root.glob("*/home/workflows/wf-*"))):
                time.sleep(0.01)
            studio.env["BULLSWARM_HOME"] = str(runs[0].parents[1])
            try:
                frames, stills = film(studio, runs[0].name)
                stills |= control_room(studio, runs[0].name)
            finally:
                studio.tmux("kill-server")
    for name, still in stills.items():
        paint(*still).quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
            HERE / f"{name}.png", optimize=True
        )
    save_animation(frames, HERE / "demo.gif")


if __name__ == "__main__":
    main()
