"""The sections of a model card that its authors write, and the headings that name them."""

import re

SECTIONS = (
    *("summary", "developer", "version", "purpose", "patients", "users", "cautions", "oversight", "data origin"),
    *("funding", "ethics", "update plan", "sign-off"),
)
OPTIONAL_SECTIONS = (
    *("limits", "regulatory status", "risk level", "how to use", "external validation", "outcome evidence"),
    *("security", "consent", "references", "licence"),
)
OTHER_HEADINGS = {
    "summary": ("description", "overview"),
    "developer": ("developed by", "owner"),
    "version": ("model version", "release"),
    "purpose": ("intended use", "intended purpose", "purpose and intended use"),
    "patients": ("population", "patient population", "target population", "intended patients"),
    "users": ("intended users",),
    "cautions": ("warnings", "out-of-scope uses", "out of scope", "cautions and warnings"),
    "oversight": ("human oversight",),
    "data origin": ("data", "data source", "origin of the data"),
    "funding": ("funding source",),
    "ethics": ("ethical considerations", "ethical review", "ethics approval"),
    "update plan": ("updates", "maintenance", "update schedule"),
    "sign-off": ("approval", "signed off"),
    "limits": ("limitations", "known limitations"),
    "regulatory status": ("regulatory approval",),
    "how to use": ("how to use it", "instructions for use", "directions"),
    "references": ("citation",),
    "licence": ("license",),
}


def section_key(heading: str) -> str | None:
    """The section that a heading names, whatever its case, numbering, punctuation or plural."""
    return SECTION_KEYS.get(heading_key(heading))


def heading_key(heading: str) -> str:
    return re.sub(r"^\d+|s$", "", re.sub(r"[\W_]", "", heading.casefold().replace("&", "and")))


SECTION_KEYS = {
    heading_key(name): key for key in SECTIONS + OPTIONAL_SECTIONS for name in (key, *OTHER_HEADINGS.get(key, ()))
}
