"""Flower's SuperNode, run as a script. It would pause for three seconds after each of a run's dozens of messages."""

import time
from types import SimpleNamespace

from flwr.supernode import start_client_internal
from flwr.supernode.cli import flower_supernode

SPEED_UP = 15

if __name__ == "__main__":
    vars(start_client_internal)["time"] = SimpleNamespace(sleep=lambda seconds: time.sleep(seconds / SPEED_UP))
    flower_supernode()
