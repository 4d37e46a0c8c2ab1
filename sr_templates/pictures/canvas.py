"""A page of fixed width that grows downwards, with smooth lines and wrapped text."""

import itertools
import re
from functools import cache, lru_cache

import font_roboto
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from pipelines.findings import Points
from sr_templates import palette
from sr_templates.palette import Colour

WIDTH, MARGIN = 1280, 32
_USUAL_HEIGHT = 1400
_OVERSAMPLING = 3


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    path = font_roboto.font_files["RobotoBold" if bold else "Roboto"]
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=256)
def _lettering(words: str, size: int, bold: bool, anchor: str, halo: int) -> tuple[Image.Image, int, int]:
    """A mask and its offset. Most of a picture's words are the same every time."""
    font = _font(size, bold)
    left, top, right, bottom = map(int, font.getbbox(words, anchor=anchor, stroke_width=halo))
    mask = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(mask).text((-left, -top), words, 255, font, anchor, stroke_width=halo)
    return mask, left, top


@lru_cache(maxsize=64)
def _wrap(words: str, size: int, bold: bool, width: int) -> tuple[str, ...]:
    """A no-break space keeps two words together."""
    lines: list[str] = []
    for word in re.findall(r"\S+", words, re.ASCII):
        if lines and _font(size, bold).getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return tuple(lines)


def text_width(words: str, size: int, bold: bool = False) -> float:
    return _font(size, bold).getlength(words)


class Canvas:
    """Points count from the corner of the first pixel. `y` is where the next paragraph starts."""

    def __init__(self, image: Image.Image | None = None) -> None:
        self.image = image or Image.new("RGB", (WIDTH, _USUAL_HEIGHT), palette.BACKGROUND)
        self.y = 0

    def make_room(self, height: int) -> None:
        if self.y + height > self.image.height:
            taller = Image.new("RGB", (WIDTH, 2 * (self.y + height)), palette.BACKGROUND)
            taller.paste(self.image)
            self.image = taller

    def finish(self) -> Image.Image:
        self.make_room(MARGIN)
        return self.image.crop((0, 0, WIDTH, (self.y + 24) // 8 * 8))

    def text(
        self,
        at: ArrayLike,
        words: str,
        size: int,
        colour: Colour = palette.TEXT,
        bold: bool = False,
        anchor: str = "ls",
        halo: bool = False,
    ) -> None:
        """`anchor` is Pillow's. A halo keeps the words legible on an image."""
        x, y = np.rint(at).astype(int).tolist()
        for ink, spread in [(palette.SHADOW, 2), (colour, 0)] if halo else [(colour, 0)]:
            mask, left, top = _lettering(words, size, bold, anchor, spread)
            self.image.paste(ink, (x + left, y + top), mask)

    def paragraph(
        self,
        words: str,
        size: int,
        colour: Colour = palette.TEXT,
        bold: bool = False,
        left: int = MARGIN,
        width: int = 0,
    ) -> None:
        for line in _wrap(words, size, bold, width or WIDTH - MARGIN - left):
            self.make_room(2 * size)
            self.text((left, self.y + size), line, size, colour, bold)
            self.y += round(1.3 * size)
        self.y += size // 5

    def rule(self) -> None:
        self.make_room(12)
        self.box(MARGIN, self.y, WIDTH - 2 * MARGIN, 1, palette.RULE)
        self.y += 10

    def box(self, left: float, top: float, width: float, height: float, colour: Colour) -> None:
        self.image.paste(colour, (round(left), round(top), round(left + width), round(top + height)))

    def line(self, points: ArrayLike, colour: Colour, width: float, dashed: bool = False) -> None:
        """With round ends, so that a single point makes a dot. Pillow does not smooth what it draws."""
        path = np.atleast_2d(np.asarray(points, float))
        low = np.maximum(np.floor(path.min(axis=0) - width), 0).astype(int)
        high = np.minimum(np.ceil(path.max(axis=0) + width), self.image.size).astype(int)
        if (high <= low).any():
            return
        mask = Image.new("L", tuple((high - low) * _OVERSAMPLING))
        pen, radius = ImageDraw.Draw(mask), width * _OVERSAMPLING / 2
        for piece in _dashes(path) if dashed else [path]:
            fine = (piece - low) * _OVERSAMPLING - 0.5
            pen.line(np.rint(fine).ravel().tolist(), 255, round(2 * radius))
            for end in fine.tolist():
                pen.circle(end, radius - 0.5, 255)
        self.image.paste(colour, tuple(low), mask.reduce(_OVERSAMPLING))

    def scale_bar(self, pixels_per_mm: float, length_mm: int = 20) -> None:
        """In the lower left corner."""
        bottom = self.image.height - 16
        self.box(14, bottom - 6, length_mm * pixels_per_mm + 4, 8, palette.SHADOW)
        self.box(16, bottom - 4, length_mm * pixels_per_mm, 4, palette.TEXT)
        self.text((16, bottom - 14), f"{length_mm} mm", 20, halo=True)


def _dashes(path: Points) -> list[Points]:
    pieces = []
    for start, end in itertools.pairwise(path):
        stops = np.linspace(start, end, 2 * max(1, round(float(np.linalg.norm(end - start)) / 18)))
        pieces += list(stops.reshape(-1, 2, 2))
    return pieces
