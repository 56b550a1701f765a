"""The coordinator's whole run, from waiting for the hospitals to handing them the model."""

from collections.abc import Mapping
from pathlib import Path

from generator.errors import InputError
from generator.federated.coordinator import train
from generator.federated.flower import Address, federation
from generator.federated.messages import SharedModel, Stop
from generator.federated.saving import save
from generator.progress import Progress


def run_coordinator(
    keys: Mapping[str, bytes],
    name: str,
    listen: Address,
    certificate: Path,
    out: Path,
    wait: float,
    timeout: float,
    progress: Progress,
) -> SharedModel:
    with federation(keys, listen, certificate, wait, timeout) as hospitals:
        try:
            progress(f"Waiting at {listen} for {len(keys)} hospitals")
            model = train(hospitals, name, progress)
        except InputError as error:
            hospitals.announce(Stop(reason=str(error)).model_dump_json())
            raise InputError(f"No model was made. {error}") from None
        save(model, out)
        progress("Handing out the model")
        try:
            hospitals.exchange(model.model_dump_json())
        except InputError as error:
            raise InputError(f"{out} was trained at every hospital, but not all have received it. {error}") from None
    return model
