"""The networks as ONNX. A sequence model is two graphs: one sums up the readings, and one gives the risk.

The browser needs only the second, since a patient's page holds the first one's result.
"""

from collections.abc import Callable, Mapping

import numpy as np
import onnx
import onnx.parser
from torch import Tensor, nn

from generator.models.neural.columns import Columns
from generator.models.neural.layers import CHANNEL_SIZES, FARTHEST, PADDING, TICKS, Network, Reader
from generator.models.neural.sequences import Sequences, row_numbers
from generator.models.onnx.graphs import OPSET, Term, behind
from generator.models.onnx.runtime import session_of

# A summary is rounded as the page prints it, so that the check of the export covers that too.
DECIMALS = 7

HEAD = """
head (float[N, width] terms) => (float[N, outputs] chances) {
    tamed = Asinh(terms)
    chosen = Where(is_input, tamed, terms)
    centred = Sub(chosen, means)
    first = Gemm(centred, first_weight, first_bias)
    first_on = Elu(first)
    second = Gemm(first_on, second_weight, second_bias)
    second_on = Elu(second)
    last = Gemm(second_on, last_weight, last_bias)
    %s
}"""
RISK = "chances = Sigmoid(last)"
RISK_AND_DRIVERS = """
    margin, scores = Split <axis = 1> (last, heads)
    risk = Sigmoid(margin)
    drivers = Softmax <axis = 1> (scores)
    chances = Concat <axis = 1> (risk, drivers)"""

# ONNX has no running maximum. So the k-th reading of a variable is put in place k, and each step fetches the place
# that the count of readings so far names. Place 0 takes what was not measured, which is all 0.
READER = """
reader (double[N, T, V] values, double[N, T] hours) => (float[N, U] summary, float[N, T] attention) {
    centred = Sub(values, centre)
    scaled = Mul(centred, slope)
    single = Cast <to = 1> (scaled)
    absent = IsNaN(single)
    present = Not(absent)
    is_new = And(present, known)
    new = Cast <to = 1> (is_new)
    padding = IsNaN(hours)
    single_hours = Cast <to = 1> (hours)
    real_hours = Where(padding, zero, single_hours)
    flat_ticks = Mul(real_hours, ticks_an_hour)
    ticks = Unsqueeze(flat_ticks, two)

    running = CumSum(new, step_axis)
    count = Cast <to = 7> (running)
    own_place = Mul(running, new)
    place = Cast <to = 7> (own_place)
    blank = Mul(new, zero)
    shelf = Pad(blank, one_step_before)
    new_values = Where(is_new, single, zero)
    stored_values = ScatterElements <axis = 1> (shelf, place, new_values)
    carried = GatherElements <axis = 1> (stored_values, count)
    new_ticks = Mul(new, ticks)
    stored_ticks = ScatterElements <axis = 1> (shelf, place, new_ticks)
    carried_ticks = GatherElements <axis = 1> (stored_ticks, count)

    bounded = Clip(carried, lowest, highest)
    latest = Asinh(bounded)
    seen = Sign(running)
    since = Sub(carried_ticks, ticks)
    age = Mul(since, seen)
    age_from_one = Add(age, unit)
    log_age = Log(age_from_one)
    half_log_age = Mul(log_age, half)
    first_ticks = Slice(ticks, nought, one, one)
    earlier_ticks = Slice(ticks, nought, minus_one, one)
    previous = Concat <axis = 1> (first_ticks, earlier_ticks)
    pause = Sub(previous, ticks)
    pause_from_one = Add(pause, unit)
    log_pause = Log(pause_from_one)
    share = Div(ticks, all_ticks)
    channels = Concat <axis = 2> (latest, new, seen, half_log_age, share, log_pause)

    from_average = Sub(channels, means)
    projected = MatMul(from_average, embed_weight)
    embedded = Add(projected, embed_bias)
    embedded_on = Relu(embedded)
    by_step = Transpose <perm = [1, 0, 2]> (embedded_on)
    by_direction = LSTM <hidden_size = %d> (by_step, lstm_input, lstm_state, lstm_bias)
    forwards = Squeeze(by_direction, one)
    states = Transpose <perm = [1, 0, 2]> (forwards)

    projected_states = MatMul(states, key_weight)
    keys = Add(projected_states, key_bias)
    keys_on = Tanh(keys)
    interest = MatMul(keys_on, score_weight)
    fading = Mul(flat_ticks, fading_a_tick)
    scores = Sub(interest, fading)
    real_scores = Where(padding, padding_score, scores)
    shares = Softmax <axis = 1> (real_scores)
    attention = Where(padding, zero, shares)
    attention_row = Unsqueeze(attention, one)
    summary_row = MatMul(attention_row, states)
    summary = Squeeze(summary_row, one)
}"""


def head_graph(network: Network, columns: Columns, width: int) -> onnx.ModelProto:
    """From `width` inputs and any summary, to the risk and any drivers' chances."""
    held, outputs = network.first.in_features - len(columns.terms), network.last.out_features
    constants = {
        "is_input": np.arange(network.first.in_features) < len(columns.terms),
        "means": np.pad(columns.means, (0, held)),
        **_linear("first", network.first),
        **_linear("second", network.second),
        **_linear("last", network.last),
        **({"heads": np.array([1, outputs - 1])} if outputs > 1 else {}),
    }
    terms = [*columns.terms, *(Term(width + place, 0.0, slope=1.0) for place in range(held))]
    return behind(terms, width + held, _graph(HEAD % (RISK_AND_DRIVERS if outputs > 1 else RISK), constants), "inputs")


def reader_graph(reader: Reader) -> onnx.ModelProto:
    """It takes the raw arrays of `Sequences.padded`."""
    units, (centre, slope, known) = reader.lstm.hidden_size, reader.scales.numpy()
    by_channel = (reader.embed.weight.unflatten(1, reader.means.shape) * CHANNEL_SIZES).permute(2, 1, 0).flatten(0, 1)

    def gates(name: str) -> np.ndarray:
        """PyTorch's order is input, forget, cell, output; ONNX's is input, output, forget, cell."""
        return (
            reader.lstm.get_parameter(f"{name}_l0").unflatten(0, (4, units))[[0, 3, 1, 2]].flatten(0, 1).numpy()[None]
        )

    constants = {
        "known": known > 0,
        "means": np.pad(reader.means.T.flatten().numpy(), (0, 2)),
        "embed_weight": np.concatenate([by_channel.numpy(), reader.clock.weight.T.numpy()]),
        "embed_bias": reader.embed.bias,
        "lstm_input": gates("weight_ih"),
        "lstm_state": gates("weight_hh"),
        "lstm_bias": np.concatenate([gates("bias_ih"), gates("bias_hh")], axis=1),
        **_linear("key", reader.key),
        "score_weight": reader.score.weight[0],
        "fading_a_tick": reader.recency / TICKS,
        "ticks_an_hour": TICKS / reader.window,
        "all_ticks": float(TICKS),
        "padding_score": PADDING,
    }
    numbers = {"zero": 0.0, "half": 0.5, "unit": 1.0, "lowest": -FARTHEST, "highest": FARTHEST, "step_axis": 1}
    places = {"nought": [0], "one": [1], "two": [2], "minus_one": [-1], "one_step_before": [0, 1, 0, 0, 0, 0]}
    graph = _graph(READER % units, {**constants, **numbers, **places})
    graph.graph.initializer.extend(map(onnx.numpy_helper.from_array, (centre, slope), ("centre", "slope")))
    return graph


def summariser(reader: Reader, sequences: Sequences) -> Callable[[np.ndarray], np.ndarray]:
    session = session_of(reader_graph(reader).SerializeToString())

    def summarise(matrix: np.ndarray) -> np.ndarray:
        values, hours = sequences.padded(row_numbers(matrix))
        return session.run(["summary"], {"values": values, "hours": hours})[0].astype(float).round(DECIMALS)

    return summarise


def _linear(name: str, layer: nn.Linear) -> dict[str, Tensor]:
    return {f"{name}_weight": layer.weight.T, f"{name}_bias": layer.bias}


def _graph(text: str, constants: Mapping[str, object]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {OPSET}]> {text}')
    for name, constant in constants.items():
        array = np.asarray(constant)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model
