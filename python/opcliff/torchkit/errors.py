"""The exceptions that the engine tells apart. Any other one is `unsupported` or `error`."""


class UnavailableError(Exception):
    """The backend cannot run on this machine. The message says why, and how to get it."""


class LimitError(Exception):
    """The case is past a stated limit. The verdict is `skipped`, and the message says why."""


class DeviceFaultError(Exception):
    """The device is in a state that spoils the rest of this process. The verdict is `crash`."""


class ProgramDiedError(Exception):
    """A program that the adapter started has failed. The verdict is `crash`."""

    def __init__(self, status: int) -> None:
        """`status` is as subprocess gives it: the exit status, or minus the signal."""
        super().__init__(f"the command ended with status {status}")
        self.status = status
