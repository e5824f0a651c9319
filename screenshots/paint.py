"""Paints a captured terminal screen as a picture."""

import re
import subprocess
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from fontTools.ttLib import TTFont
from PIL import Image, ImageColor, ImageDraw, ImageFont

Color = tuple[int, ...]

FAMILIES = ["JetBrains Mono", "DejaVu Sans Mono", "DejaVu Sans", "Symbola"]
ANSI = "1d2029 f47c82 86d48b f5b85a 6aa8f7 d49cf0 5fd0d8 c8ccd4 5c6370 ff9aa0 a5e8a9 ffd38a 8fc7f0 e3b8f7 8be3ea ffffff"
PALETTE = [ImageColor.getrgb(f"#{code}") for code in ANSI.split()]

# Lines are drawn, not set from the font, so that they join. Each lists its arms.
ARMS = {"─": "lr", "│": "ud", "├": "udr", "┤": "udl", "━": "lr", "┃": "ud"}
CORNERS = {"╭": (1, 1, 180), "╮": (-1, 1, 270), "╯": (-1, -1, 0), "╰": (1, -1, 90)}


@dataclass(frozen=True)
class Pen:
    fg: Color = (213, 218, 228)
    bg: Color = (20, 23, 31)
    bold: bool = False
    dim: bool = False
    reverse: bool = False

    def after(self, sgr: str) -> "Pen":
        pen, codes = self, iter(int(code or 0) for code in sgr.split(";"))
        for code in codes:
            if code in (38, 48):
                is_rgb = next(codes) == 2
                color = tuple(next(codes) for _ in "rgb") if is_rgb else PALETTE[next(codes)]
                pen = replace(pen, fg=color) if code == 38 else replace(pen, bg=color)
            elif 30 <= code <= 37:
                pen = replace(pen, fg=PALETTE[code - 30])
            else:
                pen = {
                    0: Pen(),
                    1: replace(pen, bold=True),
                    2: replace(pen, dim=True),
                    7: replace(pen, reverse=True),
                    39: replace(pen, fg=Pen().fg),
                    49: replace(pen, bg=Pen().bg),
                }.get(code, pen)
        return pen

    def colors(self) -> tuple[Color, Color]:
        fg, bg = (self.bg, self.fg) if self.reverse else (self.fg, self.bg)
        return (tuple((a * 11 + b * 9) // 20 for a, b in zip(fg, bg, strict=True)) if self.dim else fg), bg


def cells(capture: str) -> Iterator[tuple[int, int, str, Pen]]:
    """Each character of `tmux capture-pane -e`, with its column, row and pen."""
    pen = Pen()
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for match in re.finditer(r"\x1b\[([\d;]*)m|(.)", line):
            if match[2] is None:
                pen = pen.after(match[1])
            else:
                yield column, row, match[2], pen
                column += 2 if unicodedata.east_asian_width(match[2]) in "WF" else 1


@cache
def face(family: str, bold: bool, size: int) -> tuple[ImageFont.FreeTypeFont, set[int]]:
    pattern = f"{family}:weight={200 if bold else 80}"
    path = subprocess.check_output(["fc-match", "--format=%{file}", pattern], text=True)
    return ImageFont.truetype(path, size), set(TTFont(path).getBestCmap())


def font_for(char: str, bold: bool, size: int) -> ImageFont.FreeTypeFont:
    faces = (face(family, bold, size) for family in FAMILIES)
    return next(font for font, known in faces if ord(char) in known)


def paint(capture: str, columns: int, size: int = 25) -> Image.Image:
    width, height, margin = round(size * 0.6), round(size * 1.36), size
    placed = list(cells(capture))
    rows = len(capture.splitlines())
    image = Image.new("RGB", (columns * width + 2 * margin, rows * height + 2 * margin), placed[0][3].bg)
    draw = ImageDraw.Draw(image)
    for column, row, _, pen in placed:
        x, y = margin + column * width, margin + row * height
        draw.rectangle((x, y, x + width - 1, y + height - 1), pen.colors()[1])
    for column, row, char, pen in placed:
        x, y, ink = margin + column * width, margin + row * height, pen.colors()[0]
        cx, cy, thin = x + width // 2, y + height // 2, max(1, size // 12)
        ends = {"l": (x, cy), "r": (x + width, cy), "u": (cx, y), "d": (cx, y + height)}
        if char in ARMS:
            for arm in ARMS[char]:
                stroke(draw, (cx, cy), ends[arm], ink, thin * (3 if char in "━┃" else 1))
        elif char in CORNERS:
            (dx, dy, start), radius = CORNERS[char], width // 2
            ox, oy, low = cx + dx * radius, cy + dy * radius, thin // 2
            box = (
                ox - radius - low,
                oy - radius - low,
                ox + radius + thin - low - 1,
                oy + radius + thin - low - 1,
            )
            draw.arc(box, start, start + 90, ink, thin)
            stroke(draw, (cx, oy), ends["d" if dy > 0 else "u"], ink, thin)
        elif char == "▆":
            draw.rectangle((x, y + height // 4, x + width, y + height - 1), ink)
        elif char != " ":
            draw.text((x + width / 2, y + height * 0.76), char, ink, font_for(char, pen.bold, size), "ms")
    return image


def stroke(
    draw: ImageDraw.ImageDraw, a: tuple[int, int], b: tuple[int, int], ink: Color, weight: int
) -> None:
    (left, right), (top, bottom), low = sorted((a[0], b[0])), sorted((a[1], b[1])), weight // 2
    draw.rectangle((left - low, top - low, right + weight - low - 1, bottom + weight - low - 1), ink)
