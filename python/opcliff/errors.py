"""What the Python API raises."""


class OpcliffError(ValueError):
    """Bad input, or a backend that is not available. The message is the command's."""


class ModelError(OpcliffError):
    """A model, or its inputs, cannot be used. The message says why."""
