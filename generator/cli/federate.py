"""The commands of federated training."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from generator.cli.redaction import in_ci, redacted_errors
from generator.cli.terminal import DEFAULT_STUDY, plain_errors, print_line, print_list, refuse, shown_progress
from generator.errors import InputError
from generator.problems import printable

federate = typer.Typer(help="Train one model across hospitals that share no rows.", no_args_is_help=True)

CERTIFICATE = Path("coordinator.crt")
ModelName = Annotated[str, typer.Option(metavar="NAME", help="The model, as every hospital's study file names it.")]
Certificate = Annotated[Path, typer.Option(metavar="FILE", help="The coordinator's certificate.")]
Out = Annotated[Path, typer.Option(metavar="FILE", help="Where the shared model goes.")]
Wait = Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long to wait for the others.")]


def _require_flower() -> None:
    if not find_spec("flwr"):
        refuse('Federated training needs Flower. Install it with `pip install ".[federated]"`.')


def _check_out(out: Path) -> None:
    if out.suffix != ".skops" or not out.parent.is_dir():
        refuse(f"--out: {out} should end in .skops, in a folder that exists.")
    if out.exists():
        refuse(f"--out: {out} exists already, and could be taken for this run's model. Move it, or give another name.")


@federate.command()
def key(name: Annotated[str, typer.Argument(metavar="NAME", help="The hospital's name.")]) -> None:
    """Make a hospital's key."""
    _require_flower()
    from generator.federated.keys import make_key

    with plain_errors():
        make_key(Path(f"{name}.key"))
    print_line(f"Keep {name}.key here, and send {name}.pub to the coordinator.")


@federate.command()
def certificate(
    hosts: Annotated[list[str], typer.Argument(metavar="HOST...", help="The coordinator's names or addresses.")],
) -> None:
    """Make the coordinator's certificate."""
    _require_flower()
    from generator.federated.keys import make_certificate

    with plain_errors():
        make_certificate(CERTIFICATE, hosts)
    print_line(f"Keep {CERTIFICATE.with_suffix('.key')} here, and send {CERTIFICATE} to each hospital.")


@federate.command()
def coordinate(
    keys: Annotated[list[Path], typer.Argument(metavar="KEY.pub...", help="The public key of every hospital.")],
    model: ModelName,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where hospitals connect.")] = "127.0.0.1:9092",
    certificate: Certificate = CERTIFICATE,
    out: Out = Path("shared.skops"),
    wait: Wait = 3600,
    timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long each answer may take.")] = 600,
) -> None:
    """Train a model with all of these hospitals, or fail."""
    _require_flower()
    _check_out(out)
    with plain_errors(), shown_progress() as progress:
        from generator.federated.flower import Address
        from generator.federated.keys import known_hospitals
        from generator.federated.running import run_coordinator

        shared = run_coordinator(
            known_hospitals(keys), model, Address.of(listen), certificate, out, wait, timeout, progress
        )
    print_list("Notes", [printable(note) for note in shared.notes])
    print_line(f"Saved {out}, trained at {', '.join(shared.hospitals)}. Each of them has it too.")


@federate.command()
def join(
    model: ModelName,
    coordinator: Annotated[str, typer.Option(metavar="HOST:PORT", help="The coordinator's address.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="This hospital's private key.")],
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")] = DEFAULT_STUDY,
    certificate: Certificate = CERTIFICATE,
    out: Out = Path("shared.skops"),
    wait: Wait = 3600,
) -> None:
    """Take part as a hospital, with the study's training rows."""
    _require_flower()
    _check_out(out)
    log = out.with_name(f"{out.stem}-sent.md")
    with plain_errors(), shown_progress() as progress:
        from generator.federated.flower import Address, take_part
        from generator.federated.hospital import Hospital
        from generator.federated.messages import Refused
        from generator.federated.rows import rows_or_refusal
        from generator.study.loading import load_study

        address = Address.of(coordinator)
        progress("Preparing the training rows")
        with redacted_errors(study):
            loaded = load_study(study)
            rows = rows_or_refusal(loaded, model)
        if isinstance(rows, Refused):
            print_line(f"{rows} Joining only to tell the coordinator. To correct it first, press Ctrl-C.")
        hospital = Hospital(model, rows, out, log)
        shared = take_part(hospital, address, certificate, key, wait, progress)
    print_list("Notes", [] if in_ci() else hospital.notes)
    print_line(f"Saved {out}, trained at {', '.join(shared.hospitals)}. {log} has all that was sent.")
    print_line("To audit it beside your own model, add this to the study, leave the split as it is, and build:")
    for line in (
        "[models.shared]",
        f'outcome = "{loaded.models[model].outcome}"',
        f'file = "{out.resolve().as_posix()}"',
    ):
        print_line(f"    {line}")


@federate.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for everything.")] = Path("federation"),
    train: Annotated[str, typer.Option(metavar="logistic|xgboost", help="The kind of model.")] = "logistic",
    size: Annotated[int, typer.Option(min=5000, max=1_000_000, metavar="N", help="Patients in all.")] = 10_000,
) -> None:
    """Train and audit a shared model at the demo's hospitals, all on this machine."""
    _require_flower()
    with plain_errors(), shown_progress() as progress:
        if train not in ("logistic", "xgboost"):
            raise InputError("--train: choose logistic or xgboost.")
        from generator.federated.demo import run_demo

        pages = run_demo(out, train, size, progress)
    for name, page in pages.items():
        print_line(f"Open {name}: {page.resolve().as_uri()}")
