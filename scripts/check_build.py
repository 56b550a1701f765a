"""Installs the project into a new environment of this Python, and builds with every learner there.

The packages are the newest or, with --lowest, exactly the lower bounds in pyproject.toml.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = ("tests/install", "tests/verification/test_release.py", "tests/publish/test_permissions.py")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lowest", action="store_true")
    parser.add_argument("--extras", default="", help="such as neural")
    parser.add_argument("--system-site-packages", action="store_true", help="to use this Python's own PyTorch")
    options = parser.parse_args()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        venv.create(scratch / "venv", options.system_site_packages, symlinks=os.name == "posix", with_pip=True)
        python = scratch / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"

        def run(*arguments: str) -> None:
            environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
            subprocess.run([python, "-m", *arguments], cwd=scratch, env=environment, check=True)

        source = f"{ROOT}[{options.extras}]" if options.extras else str(ROOT)
        bounds = [need.replace(">=", "==") for need in project["dependencies"]] if options.lowest else []
        run(
            "pip",
            "install",
            "--quiet",
            "--only-binary=:all:",
            "-U",
            "--upgrade-strategy=eager",
            source,
            "pytest",
            *bounds,
        )
        run("pip", "freeze", "--local")
        # Away from the checkout, the tests can import only what was installed.
        shutil.copytree(ROOT / "tests", scratch / "tests")
        run("pytest", "--quiet", "--import-mode=importlib", "-ra", "-Werror::FutureWarning", *TESTS)
    print(f"Built on Python {sys.version.split()[0]}, with the {'lowest' if options.lowest else 'newest'} packages.")


if __name__ == "__main__":
    main()
