"""`clinaudit host`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from generator.cli.terminal import DEFAULT_STUDY, StudyFile, plain_errors, print_line, print_list
from generator.errors import InputError
from generator.resources import DEMO_STUDY

if TYPE_CHECKING:
    from generator.publish.hosts.release import Release

SiteFolder = Annotated[Path, typer.Option(metavar="DIR", help="The site's folder, as given to `build`.")]

SET_SOURCE = 'Once, on GitHub: under Settings > Pages, set the source to "GitHub Actions".'
ALLOW_BRANCH = "Once, on GitHub: under Settings > Environments > github-pages, add the deployment branch `{}`."
IS_PUBLIC = "Read the site before you publish: anyone can open it, even if the repository is private."

host = typer.Typer(help="Publish the site. The restricted edition is never published.", no_args_is_help=True)


@host.command()
def github(
    study: StudyFile = None,
    out: SiteFolder = Path("site"),
    push: Annotated[bool, typer.Option("--push", help="Publish the built site now, on a branch of its own.")] = False,
    remote: Annotated[str, typer.Option(metavar="NAME", help="The git remote that --push sends it to.")] = "origin",
    install_from: Annotated[
        str | None, typer.Option(metavar="URL", help="Where a runner gets clinaudit, to build an open study.")
    ] = None,
) -> None:
    """Write a GitHub Pages workflow, or push a built site."""
    with _checked(study, out, built=push) as release:
        from generator.publish.hosts.git import Repository, repository_of
        from generator.publish.hosts.github import BRANCH, push_site, workflow_for, write_workflow

        repository = repository_of(Path.cwd())
        settings = [SET_SOURCE, ALLOW_BRANCH.format(BRANCH)]
        if push:
            if repository is None:
                raise InputError("This folder is not in a git repository. Run `git init` and `git remote add` first.")
            if install_from is not None:
                raise InputError("--push publishes a site that is already built, so leave out --install-from.")
            push_site(release, repository, remote)
            print_line(f"Pushed {out} to the branch {BRANCH} on {remote}.")
            print_list("For GitHub to deploy it", settings)
            return
        repository = repository or Repository(Path.cwd().resolve())
        workflow = workflow_for(release, repository, install_from)
        print_line(f"Wrote {write_workflow(workflow, repository.root)}.")
        if workflow.why_local:
            print_line(f"It deploys a site that you build here, because {workflow.why_local}.")
            print_list("Next", [*settings, IS_PUBLIC, "After each build, run this command with --push."])
        else:
            print_line("It builds and publishes the site at each push to the default branch.")
            print_list("Next", [SET_SOURCE, IS_PUBLIC, "Commit and push the workflow, the study and its data."])


@host.command()
def firebase(study: StudyFile = None, out: SiteFolder = Path("site")) -> None:
    """Write firebase.json, with security and cache headers."""
    with _checked(study, out) as release:
        from generator.publish.hosts.firebase import write_settings

        print_line(f"Wrote {write_settings(release, Path.cwd().resolve())}.")
        deploy = "After each build, run `firebase deploy --only hosting --project YOUR_PROJECT`."
        print_list("Next", ["Read the site before you publish: anyone can open it.", deploy])


@host.command()
def check(study: StudyFile = None, out: SiteFolder = Path("site")) -> None:
    """Check that a site may be published, on any host."""
    with _checked(study, out) as release:
        from generator.publish.hosts.firebase import outdated_notes

        print_line(f"{out} passes the checks for publishing.")
        print_list("Notes", outdated_notes(release, Path.cwd()))


@contextmanager
def _checked(study: Path | None, out: Path, *, built: bool = True) -> Iterator["Release"]:
    from generator.publish.hosts.release import checked_release, size_notes

    with plain_errors():
        release = checked_release(study or (DEFAULT_STUDY if DEFAULT_STUDY.exists() else DEMO_STUDY), out, built=built)
        print_list("Size", size_notes(out) if release.files else [])
        yield release
