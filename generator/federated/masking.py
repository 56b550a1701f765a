"""Totals over all hospitals by Flower's secure aggregation, SecAgg+, which hides each hospital's own sums.

It adds whole numbers of at most 32 bits, so each sum travels as several digits, and no precision is lost.
"""

from collections.abc import Callable, Iterable
from typing import cast

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS
from flwr.compat.common.recorddict_compat import fitres_to_recorddict, recorddict_to_fitins
from flwr.server import LegacyContext, SimpleClientManager
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow
from flwr.server.workflow.constant import MAIN_CONFIGS_RECORD, MAIN_PARAMS_RECORD, Key
from flwr.serverapp import Grid

from generator.errors import InputError

BASE = 2**20
PLACES = float(BASE) ** np.array([1, 0, -1, -2])


def masked_total(grid: Grid, nodes: Iterable[int], text: str) -> np.ndarray:
    """The coordinator's part. It needs every node, so a total is never that of fewer hospitals."""
    clients = SimpleClientManager()
    for node in nodes:
        clients.register(GridClientProxy(node, grid, run_id=0))
    context = LegacyContext(
        empty_context(), strategy=FedAvg(on_fit_config_fn=lambda _: {"json": text}), client_manager=clients
    )
    context.state[MAIN_CONFIGS_RECORD] = ConfigRecord({Key.CURRENT_ROUND: 1})
    context.state[MAIN_PARAMS_RECORD] = ArrayRecord()
    # With these ranges, Flower's rounding leaves a digit as it is.
    workflow = SecAggPlusWorkflow(1.0, 1.0, max_weight=1, clipping_range=float(BASE), quantization_range=2 * BASE)
    try:
        workflow(grid, context)
        [mean] = context.state.array_records[MAIN_PARAMS_RECORD].to_numpy_ndarrays()
        return np.rint(mean * len(clients)) @ PLACES
    except InputError:
        raise
    except (KeyError, ValueError):
        raise InputError("The hospitals' masked sums cannot be added. Has each of them this clinaudit?") from None


def is_masking(message: Message) -> bool:
    return RECORD_KEY_CONFIGS in message.content.config_records


def masked_reply(message: Message, context: Context, sums_for: Callable[[str], list[float]]) -> Message:
    """A hospital's part. Of a total's four messages, only the third asks for its sums. `context` keeps its keys."""

    def unmasked(message: Message, _: Context) -> Message:
        text = cast(str, recorddict_to_fitins(message.content, keep_input=True).config["json"])
        result = FitRes(Status(Code.OK, ""), ndarrays_to_parameters([_digits(sums_for(text))]), 1, {})
        return Message(fitres_to_recorddict(result, keep_input=False), reply_to=message)

    return secaggplus_mod(message, context, unmasked)


def empty_context() -> Context:
    return Context(run_id=0, node_id=0, node_config={}, state=RecordDict(), run_config={})


def _digits(sums: list[float]) -> np.ndarray:
    left, digits = np.array(sums, dtype=float), []
    if not (np.abs(left) < BASE * PLACES[0]).all():
        raise InputError("A sum is too large to send. Look for impossible values in the model's inputs.")
    for place in PLACES:
        digits.append(np.rint(left / place))
        left -= digits[-1] * place
    return np.column_stack(digits)
