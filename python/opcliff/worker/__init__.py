"""The process that calls PyTorch and the backends, as the engine tells it to."""
