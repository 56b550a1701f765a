"""A study's own colour and style sheet."""

import re

import numpy as np

from generator.io.text import read_text
from generator.resources import TEMPLATES
from generator.study.schema import Study

TEXT_CONTRAST = 4.5  # WCAG 2.2, level AA
WASH = 0.08


def palette(study: Study, theme: str = "light") -> dict[str, str]:
    """The site's colours by name. The study's accent moves towards black or white until it reads on every ground."""
    sheet = (TEMPLATES / "assets" / "colours.css").read_text("utf-8").split("@media")[theme == "dark"]
    colours = dict(re.findall(r"--([\w-]+): (#\w{6})", sheet))
    if not study.site.colour:
        return colours
    chosen, paper = _channels(study.site.colour), _channels(colours["paper"])
    colours["accent-wash"] = _hexadecimal(paper + WASH * (chosen - paper))
    grounds = [colour for name, colour in colours.items() if name.endswith(("paper", "wash"))]
    shades = map(_hexadecimal, np.linspace(chosen, np.full(3, 255 * (theme == "dark")), 101))
    legible = (shade for shade in shades if all(_contrast(shade, ground) >= TEXT_CONTRAST for ground in grounds))
    return colours | {"accent": next(legible)}


def accent_rules(study: Study) -> str:
    if not study.site.colour:
        return ""
    rules = []
    for theme, media in {"light": "all", "dark": "screen and (prefers-color-scheme: dark)"}.items():
        colours = palette(study, theme)
        accent = f"--accent: {colours['accent']}; --accent-wash: {colours['accent-wash']};"
        rules.append(f"@media {media} {{ :root {{ {accent} }} }}\n")
    return "".join(rules)


def own_style(study: Study) -> bytes:
    """What follows our style sheets, and so overrules them."""
    return "".join([accent_rules(study), *map(read_text, study.site.content.glob("style.css"))]).encode()


def _channels(colour: str) -> np.ndarray:
    return np.array(list(bytes.fromhex(colour[1:])), dtype=float)


def _hexadecimal(channels: np.ndarray) -> str:
    return "#" + bytes(round(channel) for channel in channels).hex()


def _contrast(*colours: str) -> float:
    shares = np.array([_channels(colour) for colour in colours]) / 255
    light = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4) @ (0.2126, 0.7152, 0.0722)
    return float((light.max() + 0.05) / (light.min() + 0.05))
