"""The package's exceptions."""


class Error(Exception):
    """The base of every exception that modelc raises."""

    __module__ = "modelc"


class CompileError(Error):
    """The compiler refused a model."""

    __module__ = "modelc"
