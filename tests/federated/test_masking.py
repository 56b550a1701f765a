"""Flower's secure aggregation, between nodes within one process."""

from copy import deepcopy

import numpy as np
import pytest

from generator.errors import InputError

pytest.importorskip("flwr")


class Nodes:
    def __init__(self, sums):
        from flwr.supercore.task_identity import TaskIdentity

        from generator.federated.masking import empty_context

        TaskIdentity.task_id = TaskIdentity.run_id = TaskIdentity.node_id = 1
        self.sums = dict(enumerate(sums, 10))
        self.contexts, self.replies = {node: empty_context() for node in self.sums}, []

    def send_and_receive(self, messages, timeout):
        from generator.federated.masking import masked_reply

        replies = []
        for message in map(deepcopy, messages):
            node = message.metadata.dst_node_id
            message.metadata.__dict__["_message_id"] = message.object_id
            replies.append(masked_reply(message, self.contexts[node], lambda _, node=node: self.sums[node]))
        self.replies += deepcopy(replies)
        return replies

    def total(self):
        from generator.federated.masking import masked_total

        return masked_total(self, self.sums, "request")


@pytest.mark.parametrize("count", [2, 4])
def test_the_total_is_exact_and_no_reply_shows_a_hospitals_own_sums(count):
    from flwr.common import bytes_to_ndarray

    sums = np.random.default_rng(0).normal(size=(count, 300)) * 10.0 ** np.resize(np.arange(-8, 10), 300)
    sums[:, 200:] = 0
    nodes = Nodes(sums.tolist())
    assert nodes.total() == pytest.approx(sums.sum(axis=0), rel=1e-12, abs=1e-11)
    for reply in nodes.replies[2 * count : 3 * count]:
        assert not any(len(record) for record in reply.content.array_records.values())
        zeros = bytes_to_ndarray(reply.content["secaggplus_configs"]["masked_params"][1])[200:]
        assert len(np.unique(zeros)) > 390


def test_a_sum_that_would_be_clipped_is_an_error():
    with pytest.raises(InputError, match="too large to send"):
        Nodes([[1e13], [1]]).total()
