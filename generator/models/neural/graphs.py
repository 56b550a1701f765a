"""A network's layers as ONNX. The browser needs no LSTM, since a patient's page holds the summary of the readings."""

import numpy as np
import onnx

from generator.models.neural.inputs import Scaler
from generator.models.neural.layers import Network
from generator.models.onnx.graphs import ColumnTransform, parse_graph, with_transforms

HEAD = """
head (float[?, ?] columns) => (float[?, ?] chances) {
    compressed = Asinh(columns)
    chosen = Where(is_input, compressed, columns)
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


def network_graph(network: Network, scaler: Scaler, width: int) -> onnx.ModelProto:
    """Returns a graph from `width` inputs and any summary, to the risk and any drivers' chances."""
    summary_width, outputs = network.first.in_features - len(scaler.transforms), network.last.out_features
    constants = {
        "is_input": np.arange(network.first.in_features) < len(scaler.transforms),
        "means": np.pad(scaler.means, (0, summary_width)).astype(np.float32),
    }
    for name in ("first", "second", "last"):
        layer = getattr(network, name)
        constants |= {f"{name}_weight": layer.weight.T.float().numpy(), f"{name}_bias": layer.bias.float().numpy()}
    if outputs > 1:
        constants["heads"] = np.array([1, outputs - 1])
    head = parse_graph(HEAD % (RISK_AND_DRIVERS if outputs > 1 else RISK), constants)
    summary = [ColumnTransform(width + index, 0.0, slope=1.0) for index in range(summary_width)]
    return with_transforms([*scaler.transforms, *summary], width + summary_width, head, "inputs")
