"""`clinaudit verify`"""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from generator.cli.arguments import Jobs
from generator.cli.discretion import discreet_errors, in_ci, without_patient_files
from generator.cli.terminal import FAILED, plain_errors, print_line, shown_progress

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
    with plain_errors(), shown_progress() as progress:
        from generator.verification.verify import verify

        with discreet_errors(study) if study else nullcontext():
            result = verify(site, digest=digest, study=study, jobs=jobs, progress=progress)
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


def _about_files(site: "BuiltSite") -> Iterator[str]:
    if site.manifest:
        record = site.manifest.provenance
        yield f"{site.path} is the {site.manifest.edition} edition of an audit made on {record.built_on}."
    if site.manifest and not site.differences:
        yield f"All {len(site.manifest.files) - len(site.dropped):,} files match the manifest."
    if site.dropped:
        names = ", ".join(name for name, _ in site.dropped)
        yield f"This copy lacks {names}. Hosts drop such files, and they hold nothing of the audit."
    yield from dict.fromkeys(f"  {without_patient_files(name)} {change}" for name, change in site.differences)
    if site.manifest is None:
        yield "Without the manifest, no other file can be checked."
    if any(change == "has other line ends" for _, change in site.differences):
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
    causes = {
        f"The data differs{', in: ' + ', '.join(found.columns) if found.columns else ''}.": found.data,
        f"The study differs, in: {', '.join(settings)}.": found.settings,
        f"The model differs: {', '.join(found.models)}.": found.models,
    }
    causes |= {
        f"The version differs: {name} was {then} and is {now}.": True for name, (then, now) in found.versions.items()
    }
    yield from (f"  {cause}" for cause, holds in causes.items() if holds)
    if found.different and "clinaudit" in found.versions:
        yield "  Tables change between versions of clinaudit. To confirm these, use the version that built the site."
    if not any(causes.values()):
        yield "  Nothing that the manifest records of the data, study, models and versions differs."
    yield "Pages, exports and the PDF are checked against the manifest only, and are not made again."
