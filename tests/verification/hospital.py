"""A confidential study with limits, and the commands that judge it."""

from typer.testing import CliRunner

from generator.cli import app
from tests.cohorts import patients

STUDY = """
[data]
path = "patients.csv"
id = "id"
[groups.race]
[outcomes.event]
[models.m]
outcome = "event"
scores = "score"
[site]
pages = ["model-cards"]
[policy]
min_auroc = 0.65
no_disparity = ["race"]
"""


def sound_patients(lowered_by=0.0):
    table = patients(4000, black_scores_lowered_by=lowered_by)
    table.loc[:7, "race"] = "Zanzibari"
    return table


def regressed_patients():
    return sound_patients(lowered_by=1.5)


def write_study(folder, table, more=""):
    table.to_csv(folder / "patients.csv", index=False)
    (folder / "audit.toml").write_text(STUDY + more)
    return folder / "audit.toml"


def run(*arguments, ci=""):
    """The exit status, and all that was printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), env={"CI": ci, "TF_BUILD": ""}, catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())
