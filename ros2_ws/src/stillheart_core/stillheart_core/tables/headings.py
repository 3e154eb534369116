"""The words and the unit in a column's name."""

from __future__ import annotations

import functools
import re
import unicodedata
from typing import NamedTuple

LENGTH_UNITS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254}
TIME_UNITS = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
UNIT_SPELLINGS = {
    "m": "met(re|er)s?",
    "cm": "centimet(re|er)s?",
    "mm": "millimet(re|er)s?",
    "um": "\N{GREEK SMALL LETTER MU}m|microns?|micromet(re|er)s?",
    "in": "inch(es)?",
    "d": "days?",
    "h": "hrs?|hours?",
    "min": "mins|minutes?",
    "s": "sec(ond)?s?",
    "ms": "(m|milli)sec(ond)?s?|millis",
    "us": "\N{GREEK SMALL LETTER MU}s|(u|\N{GREEK SMALL LETTER MU}|micro)sec(ond)?s?|micros",
    "ns": "(n|nano)sec(ond)?s?|nanos",
}
BRACKETS = re.compile(r"[(\[{<]\s*(?:in\s+)?(\d[\d.]*(?:e-?\d+)?)?\s*([^\W\d_]+)\.?\s*[)\]}>]")
CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|[XYZ](?![A-Za-z]))|(?<=\b[txyz])(?=[A-Z][a-z])")
SPACED_PREFIX = re.compile(
    r"(centi|milli|micro|nano)[ _-](?=met|sec)|(?<=[(\[]) *([cmnu\N{GREEK SMALL LETTER MU}]) +(?=m\b|s\b|sec)"
)
UNAMBIGUOUS_UNITS = {"cm", "mm", "um", "ms"}
"""These are units anywhere in a name. The others must end it, or be in brackets."""


class Heading(NamedTuple):
    words: tuple[str, ...]
    unit: str = ""
    """A key of `LENGTH_UNITS` or `TIME_UNITS`; empty if the name states none."""
    factor: float = 1.0
    """The multiple of `unit`, as in "time (100 ns)"."""


@functools.lru_cache(maxsize=4096)
def parse_heading(name: str) -> Heading:
    """Split `name` into lower-case words and a unit: "Pos_X (mm)" is ("pos", "x") in mm."""
    text = CAMEL_CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKC", name)).casefold()
    text = SPACED_PREFIX.sub(r"\1\2", text)
    for match in BRACKETS.finditer(text):
        if unit := parse_unit(match[2]):
            factor = float(match[1]) if match[1] and match[1].count(".") < 2 else 1.0
            return Heading(_split_words(text.replace(match[0], " ")), unit, factor)
    words = _split_words(text)
    # Other bracketed text with a digit or a slash is a compound unit, such as mm/s or 10^-3 m.
    if not words or re.search(r"[(\[][^)\]]*[\d/][^)\]]*[)\]]\s*$", text):
        return Heading(words)
    unit = parse_unit(words[-1])
    if len(words) == 1:  # A column may be named by its time unit alone, as "minutes" is.
        return Heading(words, unit if unit in TIME_UNITS and len(words[0]) > 1 else "")
    if unit:
        return Heading(words[:-2] if len(words) > 2 and words[-2] == "in" else words[:-1], unit)
    unit = next((word for word in words if word in UNAMBIGUOUS_UNITS), "")
    return Heading(tuple(word for word in words if word != unit), unit)


def parse_unit(text: str) -> str:
    """Return the symbol of the length or time unit that `text` spells, or an empty string."""
    word = "".join(_split_words(unicodedata.normalize("NFKC", text).casefold()))
    matches = (unit for unit, spelling in UNIT_SPELLINGS.items() if re.fullmatch(f"{unit}|{spelling}", word))
    return next(matches, "")


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text))
