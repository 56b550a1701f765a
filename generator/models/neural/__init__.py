"""The two neural networks, which need PyTorch."""
