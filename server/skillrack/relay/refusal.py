"""The error with which the relay answers a request itself."""


class Refusal(Exception):
    """A request or a response that is not passed on.

    The worker is sent the message. So it must never quote the host, nor a request that has had its secrets put in.
    """

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
