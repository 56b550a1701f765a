"""The menu. It opens at the model that a page is about, so that its links keep the reader on that model."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from generator.pages.answers import Standing

if TYPE_CHECKING:
    from generator.pages.site import Site


class Section(StrEnum):
    """These are the parts of the menu, in order. A page under `MODELS` is listed only beneath a model."""

    TOP = ""
    MODELS = "Models"
    WIDER = "Wider questions"
    RECORD = "Record"
    ABOUT = "About"


@dataclass(frozen=True)
class Link:
    label: str
    path: str
    is_current: bool = False
    standing: Standing | None = None
    children: Sequence["Link"] = ()


def menu(site: "Site", page: str, model: str) -> dict[Section, list[Link]]:
    """Returns the links for a page of this kind about this model, which is empty if it is about none."""
    names = list(site.study.models)
    opened = names[0] if len(names) == 1 else model
    beneath = model_links(site, opened, page if model else "") if opened in names else []
    links: dict[Section, list[Link]] = {section: [] for section in Section}
    for name in names:
        label, standing = site.study.model_label(name), site.answers(name).standing
        is_current = page == "summary" and name == model
        links[Section.MODELS].append(
            Link(label, site.summary_path(name), is_current, standing, beneath if name == opened else ())
        )
    listed = {link.path for link in beneath}
    is_found = any(link.is_current for link in beneath)
    for kind in site.kinds:
        if kind.section != Section.MODELS and kind.path not in listed:
            links[kind.section].append(Link(kind.label, kind.path, kind.name == page and not is_found))
    return {section: own for section, own in links.items() if own}


def model_links(site: "Site", model: str, page: str = "") -> list[Link]:
    """Returns a link to each page about this model, apart from its summary."""
    paths = [(kind, kind.model_path(site, model)) for kind in site.kinds]
    return [Link(kind.label_for_model or kind.label, path, kind.name == page) for kind, path in paths if path]
