"""One exception for each failure code."""


class Error(Exception):
    """The base of every failure. A code that this release does not know is raised as this class."""

    code = "error"
    retryable = False
    """Whether the same call may succeed a moment later."""


class InvalidArgument(Error, ValueError):
    """The request is wrong; the message names the argument."""

    code = "invalid_argument"


class UnknownMethod(Error):
    """The daemon is older than the method."""

    code = "unknown_method"


class TooLarge(Error):
    """The request or its reply is past one of the daemon's limits."""

    code = "too_large"


class Overloaded(Error):
    """The daemon has no room for the request now."""

    code = "overloaded"
    retryable = True


class DeadlineExceeded(Error):
    """The work had not started when `timeout_ms` passed."""

    code = "deadline_exceeded"


class Unauthenticated(Error):
    """The token is missing or wrong."""

    code = "unauthenticated"


class Unavailable(Error):
    """The daemon is stopping, or has lost its GPU."""

    code = "unavailable"
    retryable = True


class Unsupported(Error):
    """The request is valid, but cannot be served here."""

    code = "unsupported"


class ProtocolError(Error):
    """One side received bytes that are not a message."""

    code = "protocol_error"


class Internal(Error):
    """The daemon failed."""

    code = "internal"


class NotFound(Error, LookupError):
    """There is no such collection."""

    code = "not_found"


class AlreadyExists(Error):
    """A collection of that name has other settings."""

    code = "already_exists"


class PermissionDenied(Error):
    """The daemon or the token is read-only."""

    code = "permission_denied"


class ResourceExhausted(Error):
    """The write does not fit the memory for collections, the disk, or the number of collections."""

    code = "resource_exhausted"


class DeviceError(Error):
    """A CUDA call failed in this process."""

    code = "device_error"


class NoMemory(Error, OSError):
    """This process has run out of memory or descriptors."""

    code = "no_memory"


class CannotConnect(Error, ConnectionError):
    """No daemon answers at the address."""

    code = "cannot_connect"
    retryable = True


class ConnectionLost(Error, ConnectionError):
    """The connection ended before the reply came. After a write was sent, it is not `retryable`."""

    code = "connection_lost"
    retryable = True


class TimedOut(Error, TimeoutError):
    """The call took longer than `timeout`."""

    code = "timed_out"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}
for _kind in (Error, *_BY_CODE.values()):
    _kind.__module__ = "gpu_topk"  # the name under which tracebacks show them


def from_failure(text: str) -> Error:
    """The exception for a daemon's "code: message"."""
    code, _, message = text.partition(": ")
    if code in _BY_CODE:
        return _BY_CODE[code](message)
    error = Error(text)
    error.code = code
    return error
