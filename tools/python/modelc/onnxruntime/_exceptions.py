"""The exceptions that callers of ONNX Runtime catch. Each is also a `modelc.Error`."""

from .._errors import Error


class Fail(Error):
    """The model was refused, or a run failed."""


class InvalidArgument(Error):
    """A name, type or shape does not fit the model."""


class NoSuchFile(Error):
    """The model's file cannot be read."""


class InvalidProtobuf(Error):
    """The file is no ONNX model."""


class NotImplemented(Error):
    """ONNX Runtime offers this, and modelc does not."""


class InvalidGraph(Error):
    """For `except` clauses. modelc raises `Fail`."""


class RuntimeException(Error):
    """For `except` clauses. modelc raises `Fail`."""


class EPFail(Error):
    """For `except` clauses. modelc raises `Fail`."""
