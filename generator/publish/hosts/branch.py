"""Pushing a built site as one commit with no history. The user's files, index and branches are not touched."""

import tempfile
from pathlib import Path

from generator.errors import InputError
from generator.manifest.built_site import WORKFLOW
from generator.publish.hosts.git import Repository
from generator.publish.hosts.github import BRANCH, workflow_to_push
from generator.publish.hosts.release import Release

REF = f"refs/heads/{BRANCH}"


def push_site(release: Release, repository: Repository, remote: str) -> None:
    if remote not in repository.run("remote").splitlines():
        raise InputError(
            f"This repository has no remote `{remote}`. Add it with `git remote add`, or name another with --remote."
        )
    previous = _own_commit(repository, remote)
    tree = _site_tree(release, repository)
    commit = repository.run("commit-tree", tree, stdin=_message(tree))
    # The lease fails if the branch has moved since it was examined.
    options = (f"--force-with-lease={REF}:{previous}", "--no-follow-tags", "--recurse-submodules=no")
    repository.run("push", *options, "--", remote, f"{commit}:{REF}")


def _message(tree: str) -> str:
    """Naming the tree shows later whether anyone has amended the commit."""
    return f"Publish the audit\n\nClinaudit-Tree: {tree}\n"


def _own_commit(repository: Repository, remote: str) -> str:
    """What the remote branch points at, which must be a commit of ours; empty if there is no such branch."""
    listed = [line.split("\t") for line in repository.run("ls-remote", "--", remote, REF).splitlines()]
    commit = next((commit for commit, ref in listed if ref == REF), "")
    if commit:
        quietly = ("--no-tags", "--no-write-fetch-head", "--refmap=", "--recurse-submodules=no")
        repository.run("fetch", *quietly, "--", remote, REF)
        header, _, message = repository.run("cat-file", "commit", commit).partition("\n\n")
        if "\nparent " in header or f"{message}\n" != _message(header.split()[1]):
            raise InputError(
                f"The branch `{BRANCH}` on `{remote}` holds work that clinaudit did not push, and publishing would "
                "erase it. Rename or delete that branch first."
            )
    return commit


def _site_tree(release: Release, repository: Repository) -> str:
    # Without filters, so that neither line-ending rules nor Git LFS change a byte.
    store = ("hash-object", "-w", "--no-filters")
    folder = release.folder.resolve()
    paths = "".join(f"{folder / name}\n" for name in release.files)
    blobs = dict(zip(release.files, repository.run(*store, "--stdin-paths", stdin=paths).split(), strict=True))
    # GitHub runs the workflows that are in the pushed commit, so this one travels with the site.
    blobs[WORKFLOW] = repository.run(*store, "--stdin", stdin=workflow_to_push(repository.root))
    entries = "".join(f"100644 {blob}\t{name}\0" for name, blob in blobs.items())
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        repository.run("update-index", "-z", "--index-info", stdin=entries, index=index)
        return repository.run("write-tree", index=index)
