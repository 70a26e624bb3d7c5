"""The exceptions. Their text is the library's own, with the cause and the remedy."""


class Error(Exception):
    """Any failure of libring or libringmpi. A subclass is one that a program can act on."""

    __module__ = "ringd"

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "ringd"  # so that a traceback shows the name to catch


class Invalid(Error, ValueError):
    """A bad argument, or callers that disagree."""


class Timeout(Error, TimeoutError):
    """The timeout passed."""


class NoDaemon(Error):
    """Nothing listens on the socket."""


class Denied(Error):
    """This user may not open the socket."""


class Closed(Error):
    """The daemon has gone, or dropped this client; connect again."""


class Refused(Error):
    """The message was not, and never will be, delivered."""


class Unknown(Error):
    """The message may or may not have been delivered, or the change made."""


class Overrun(Error):
    """This subscriber stopped reading, and was cut off."""


class Conflict(Error):
    """A key has another revision, or the lock is taken."""


class Absent(Error, LookupError):
    """There is no such key."""


class Expired(Error):
    """A watch cannot resume from there, or the lock is lost."""


class NoJob(Error):
    """The job to join does not exist, has ended, or is full."""


class Unread(Error):
    """A replaced link still holds a message; see Job.drain()."""
