"""`clinaudit diff`"""

from pathlib import Path
from typing import Annotated

import typer

from generator.cli.discretion import in_ci, without_patient_files
from generator.cli.terminal import FAILED, errors, plain_errors, print_line
from generator.errors import InputError


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier site: its folder, or a zip of it.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later site.")],
) -> None:
    """Tell what changed between two audits. Exits with 3 if either site does not verify."""
    with plain_errors():
        from generator.manifest.built_site import Unverified
        from generator.pages.changes import by_models
        from generator.verification.diff import diff

        try:
            compared = diff(old, new)
        except Unverified as error:
            problem = without_patient_files(str(error))
            errors.print(f"Error: {problem} `clinaudit verify` lists every difference.", soft_wrap=True)
            raise typer.Exit(FAILED) from None
        if compared.restricted and in_ci():
            raise InputError(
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
