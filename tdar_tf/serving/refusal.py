"""How the embedded server says no."""

from grpc import StatusCode

MAX_REQUEST_BYTES = 16 << 20


class Refusal(Exception):
    """A request that gets no answer, with the status that TF Serving gives it."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        # gRPC sends the message in a header of limited size, and a message may quote the request.
        super().__init__(message[:1000])
        self.code = code
