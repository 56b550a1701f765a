"""What a build leaves to tell."""

from dataclasses import dataclass
from pathlib import Path

from generator.manifest import EditionKind
from generator.pages.changes import changes_summary
from generator.pages.overview import closing_words
from generator.pages.policy import policy_summary
from generator.pages.site import Site
from generator.publish.hosts.limits import size_notes
from generator.publish.manifest import digest_of
from generator.study.schema import Study

ELSEWHERE = "Any notes on the data are in the restricted edition, on its methods page."


@dataclass(frozen=True)
class Written:
    """Each edition's folder and digest, and the main findings as plain sentences.

    `findings` and `notes` are never suppressed. The public ones hold only what may be published.
    """

    folders: dict[EditionKind, Path]
    findings: list[str]
    notes: list[str]
    digests: dict[EditionKind, str]
    public_findings: list[str]
    public_notes: list[str]


def main_findings(site: Site) -> list[str]:
    return [*closing_words(site), *filter(None, [policy_summary(site), changes_summary(site)])]


def written(
    study: Study,
    out: Path,
    folders: dict[EditionKind, Path],
    findings: list[list[str]],
    on_data: list[str],
    notes: list[str],
) -> Written:
    """Adds what can be told only once the site is in place. `findings` are by edition, the fullest last."""
    notes = [*notes, *size_notes(out)]
    if study.approved:
        from generator.audits.changes.approved import replacement_notes

        notes += replacement_notes(study, folders.values())
    digests = {kind: digest_of(folder) for kind, folder in folders.items()}
    public = [ELSEWHERE] if "public" in folders else on_data
    return Written(folders, findings[-1], [*on_data, *notes], digests, findings[0], [*public, *notes])
