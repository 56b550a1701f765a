"""The layers, in PyTorch. trained.py repeats the arithmetic of `Network.forward` in ONNX."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

# For each variable at each step: its latest value, whether that is new, whether there is one yet, and its age.
# The last three are made small, since a network otherwise learns its patients by heart from what was measured.
CHANNEL_SIZES = torch.tensor([1, 0.3, 0.3, 0.3])
CHANNELS = len(CHANNEL_SIZES)
# Training starts with attention that falls by this much, as a logarithm, from the window's end to its start.
RECENCY = 3.0
# Times are counted in these parts of the window, whatever its length.
TICKS = 48
# The score of a padded step, which leaves it exactly no attention.
PADDING = -1e9
# A reading counts as at most this many interquartile ranges from the median. Beyond that it is a slip of the keys.
FARTHEST = 30.0
Dropout = Callable[[Tensor], Tensor]
Layer = TypeVar("Layer", bound=nn.Module)


def no_dropout(values: Tensor) -> Tensor:
    return values


@contextmanager
def one_thread() -> Iterator[None]:
    """Runs PyTorch on one thread, since more would add numbers up in another order."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Steps(NamedTuple):
    """These are the LSTM's inputs, each by row and step."""

    channels: Tensor  # then by variable and channel; 0 is average
    times: Tensor  # how long before the prediction, and how long after the last step
    real: Tensor  # false for padding


class SequenceEncoder(nn.Module):
    """This runs an LSTM over the steps. The attention-weighted mean of its states sums up the patient's readings."""

    scales: Tensor
    means: Tensor

    def __init__(self, scales: np.ndarray, window: float, units: int) -> None:
        super().__init__()
        count, self.window = scales.shape[1], window
        self.register_buffer("scales", torch.tensor(scales))
        self.register_buffer("means", torch.zeros(count, CHANNELS))
        self.embed = _empty(nn.Linear, count * CHANNELS, units)
        self.clock = _empty(nn.Linear, 2, units, bias=False)
        self.lstm = _empty(nn.LSTM, units, units, batch_first=True)
        self.key = _empty(nn.Linear, units, units)
        self.score = _empty(nn.Linear, units, 1, bias=False)
        self.recency = nn.Parameter(torch.empty(()))

    def centre_on(self, values: np.ndarray, hours: np.ndarray) -> None:
        steps = self.steps(values, hours)
        self.means += steps.channels[steps.real].mean(dim=0).nan_to_num() / CHANNEL_SIZES

    def steps(self, raw_values: np.ndarray, hours: np.ndarray) -> Steps:
        """Converts the arrays of `Sequences.padded`. No step depends on a later one, so padding does no harm."""
        dtype, (centre, slope, known) = self.means.dtype, self.scales
        raw, ticks = torch.from_numpy(raw_values), torch.from_numpy(hours * (TICKS / self.window)).to(dtype)
        values, real = ((raw - centre) * slope).to(dtype), ~ticks.isnan()
        new, ticks = ~values.isnan() & (known > 0), ticks.nan_to_num()
        latest = (new * torch.arange(1, values.shape[1] + 1)[:, None]).cummax(dim=1).values
        seen, latest = latest > 0, (latest - 1).clamp(min=0)
        age = ticks[..., None].expand_as(values).gather(1, latest) - ticks[..., None]
        carried = values.nan_to_num().gather(1, latest).clamp(-FARTHEST, FARTHEST).asinh()
        channels = torch.stack([carried * seen, new, seen, (age * seen).log1p() / 2], dim=3)
        pause = torch.cat([ticks[:, :1], ticks[:, :-1]], dim=1) - ticks
        return Steps((channels - self.means) * CHANNEL_SIZES, torch.stack([ticks / TICKS, pause.log1p()], dim=2), real)

    def forward(self, steps: Steps, drop: Dropout = no_dropout) -> tuple[Tensor, Tensor]:
        # Dropout takes a patient's variable away whole, or its neighbouring steps would fill the gap.
        channels = steps.channels * drop(torch.ones_like(steps.channels[:, :1, :, :1]))
        return self.attend(self.embed(channels.flatten(2)), steps.times, steps.real, drop)

    def attend(
        self, embedded: Tensor, times: Tensor, real: Tensor, drop: Dropout = no_dropout
    ) -> tuple[Tensor, Tensor]:
        """Returns the summary, and each step's attention. With no readings, both are 0."""
        states = self.lstm(drop((embedded + self.clock(times)).relu()))[0]
        scores = self.score(self.key(states).tanh())[..., 0] - self.recency * times[..., 0]
        attention = scores.masked_fill(~real, PADDING).softmax(dim=1) * real
        return (attention[:, None] @ states)[:, 0], attention


class Network(nn.Module):
    """Two hidden layers take the inputs and the summary, and give the log-odds and then any drivers' scores."""

    def __init__(
        self, width: int, units: int, outputs: int, encoder: SequenceEncoder | None, random: torch.Generator
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.first = _empty(nn.Linear, width + (units if encoder else 0), units)
        self.second = _empty(nn.Linear, units, units)
        self.last = _empty(nn.Linear, units, outputs)
        for weights in self.parameters():
            if weights.dim() > 1:
                nn.init.xavier_uniform_(weights, generator=random)
            else:
                nn.init.zeros_(weights)
        with torch.no_grad():
            # Training starts from a network that says the same of everyone, and an LSTM that forgets slowly.
            self.last.weight.zero_()
            if encoder:
                encoder.lstm.get_parameter("bias_ih_l0")[units : 2 * units] = 1
                encoder.embed.weight.mul_(0.2)
                encoder.score.weight.zero_()
                encoder.recency.fill_(RECENCY)

    def forward(self, columns: Tensor, summary: Tensor | None, drop: Dropout = no_dropout) -> Tensor:
        inputs = columns if summary is None else torch.cat([columns, drop(summary)], dim=-1)
        # With ReLU, a small layer can be off altogether for many patients, who would then share one score.
        return self.last(elu(self.second(drop(elu(self.first(inputs))))))


def _empty(layer: Callable[..., Layer], *sizes: int, **settings: bool) -> Layer:
    """Makes a layer without weights, which PyTorch would draw from the global generator that threads share."""
    return layer(*sizes, **settings, device="meta").to_empty(device="cpu")
