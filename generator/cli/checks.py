"""`clinaudit check`, `verify` and `diff`"""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import generator
from generator.cli.redaction import in_ci, redact_patient_files, redacted_errors
from generator.cli.terminal import (
    FAILED,
    Jobs,
    StudyFile,
    plain_errors,
    print_line,
    refuse,
    shown_progress,
    study_or_demo,
)
from generator.errors import Unverified

if TYPE_CHECKING:
    from generator.manifest.built_site import BuiltSite
    from generator.verification.recompute import Recomputed

LINE_ENDS = (
    "Git on Windows changes line ends, as do some editors. Those files differ in nothing else. To get them back, "
    "clone with `git -c core.autocrlf=false clone`, or ask for a zip."
)
NO_ROWS = (
    "A public edition holds no hash of the patients' rows. To tie it to the exact data, verify the restricted one."
)
UNSIGNED = (
    "Hashes without a signature prove consistency, not authorship: whoever changes a file can rewrite the manifest "
    "too. That changes the digest, so keep the digest somewhere else, such as in the minutes."
)


def check(study: StudyFile = None, jobs: Jobs = None) -> None:
    """Apply the limits in the study's [policy], and write no site. Exits with 3 unless every one is met."""
    path = study_or_demo(study, "checks")
    with plain_errors(), shown_progress() as progress, redacted_errors(path):
        from generator.study.loading import load_study

        settings = load_study(path)
        checked = generator.check(settings, jobs=jobs, progress=progress)
    for model, lines in groupby(checked.lines, attrgetter("model")):
        print_line(f"{settings.model_label(model)} model", style="bold")
        for line in lines:
            print_line(f"  {line.verdict.upper():<12}  {line.limit}. {line.result}")
    print_line(f"{'Passed' if checked.passed else 'Failed'}. {checked.summary}", style="bold", spaced=True)
    raise typer.Exit(0 if checked.passed else FAILED)


def verify(
    site: Annotated[Path, typer.Argument(metavar="DIR", help="The site's folder, or a zip of it.")] = Path("site"),
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run this study again, and confirm the site's tables.")
    ] = None,
    digest: Annotated[
        str | None, typer.Option(metavar="HEX", help="The digest that the site must have, or its first 12 characters.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Check every file of a site against its manifest. Exits with 3 if anything differs."""
    with plain_errors(), shown_progress() as progress, redacted_errors(study) if study else nullcontext():
        result = generator.verify(site, digest=digest, study=study, jobs=jobs, progress=progress)
    for line in _about_files(result.site):
        print_line(line)
    if result.digest_agrees is not None:
        print_line(f"Its digest is {'' if result.digest_agrees else 'NOT '}the one that you gave.")
    for line in _about_tables(result.recomputed) if result.recomputed else ():
        print_line(line)
    if result.recomputed and result.site.manifest and result.site.manifest.edition == "public":
        print_line(NO_ROWS)
    if not result.passed:
        print_line("Not verified.", style="bold", spaced=True)
        raise typer.Exit(FAILED)
    print_line(f"Verified. Digest: {result.site.digest}", style="bold", spaced=True)
    print_line(UNSIGNED)


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier site: its folder, or a zip of it.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later site.")],
) -> None:
    """Tell what changed between two audits. Exits with 3 if either site does not verify."""
    from generator.pages.changes import by_models

    with plain_errors():
        try:
            compared = generator.diff(old, new)
        except Unverified as error:
            refuse(f"{error} `clinaudit verify` lists every difference.", FAILED)
    if compared.restricted and in_ci():
        refuse(
            "A restricted edition's figures are not printed in CI, whose logs are often public. Compare the public "
            "editions, or set CI=false if this log is private."
        )
    print_line(compared.summary, style="bold")
    for is_evidence, prefix in ((False, ""), (True, "The evidence: ")):
        for models, lines in by_models([line for line in compared.lines if line.is_evidence == is_evidence]).items():
            heading = f"{'Models' if len(models) > 1 else 'Model'} {', '.join(models)}"
            print_line(prefix + heading if models else "Data and settings", style="bold", spaced=True)
            for line in lines:
                print_line(f"- {line.text}")
    for note in compared.notes:
        print_line(note, style="dim", spaced=True)


def _about_files(site: "BuiltSite") -> Iterator[str]:
    if site.manifest:
        record = site.manifest.provenance
        kind = "a register" if site.manifest.is_register else "an audit"
        yield f"{site.path} is the {site.manifest.edition} edition of {kind} made on {record.built_on}."
    if site.manifest and not site.differences:
        yield f"All {len(site.manifest.files) - len(site.dropped):,} files match the manifest."
    if site.dropped:
        names = ", ".join(name for name, _ in site.dropped)
        yield f"This copy lacks {names}. Hosts drop such files, and they hold nothing of the audit."
    yield from dict.fromkeys(f"  {redact_patient_files(name)} {change}" for name, change in site.differences)
    if site.manifest is None:
        yield "Without the manifest, no other file can be checked."
    if site.has_other_line_ends:
        yield LINE_ENDS


def _about_tables(found: "Recomputed") -> Iterator[str]:
    agreeing = len(found.identical) + len(found.close)
    if found.different:
        yield f"The study gives {agreeing} of the tables again, but not: {', '.join(found.different)}."
    else:
        yield f"The study gives all {agreeing} tables again."
    if found.close:
        yield f"  These agree to six digits, though not to the byte: {', '.join(found.close)}."
    if found.unchecked:
        yield "  The table of changes was not recomputed, as the approved audit is no longer where the study says."
    # The fourth part of a setting's name can be a value from the data, as in `groups.race.labels.VALUE`.
    settings = dict.fromkeys(".".join(name.split(".")[:3]) if in_ci() else name for name in found.settings)
    if found.data:
        yield f"  The data differs, in: {', '.join(found.columns)}." if found.columns else "  The data differs."
    if settings:
        yield f"  The study differs, in: {', '.join(settings)}."
    if found.models:
        yield f"  The model differs: {', '.join(found.models)}."
    for name, (then, now) in found.versions.items():
        yield f"  The version differs: {name} was {then} and is {now}."
    if found.different and "clinaudit" in found.versions:
        yield "  Tables change between versions of clinaudit. To confirm these, use the version that built the site."
    if not (found.data or settings or found.models or found.versions):
        yield "  Nothing that the manifest records of the data, study, models and versions differs."
    yield "Pages, exports and the PDF are checked against the manifest only, and are not made again."
