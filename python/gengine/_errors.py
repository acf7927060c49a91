"""The library's errors and log messages, in Python's terms. The C half calls both functions."""

import logging
from typing import NoReturn

# In the order of ge_status.
STATUSES = "ok invalid unsupported no_memory limit io cancelled timed_out failed".split()
LOG_WARNING = 1


class Error(RuntimeError):
    """A model could not be loaded or run. `status` is a word such as "invalid" or "timed_out"."""

    __module__ = "gengine"

    def __init__(self, message: str, status: str = "invalid") -> None:
        super().__init__(message)
        self.status = status


def raise_error(status: int, message: str) -> NoReturn:
    raise Error(message, STATUSES[min(status, len(STATUSES) - 1)])


def log(level: int, message: str) -> None:
    severity = logging.WARNING if level == LOG_WARNING else logging.INFO
    logging.getLogger("gengine").log(severity, "%s", message)
