"""Errors whose message is fit to show to a user."""


class CulensError(Exception):
    """The base of every error that culens raises on purpose."""


class UsageError(CulensError, ValueError):
    """A wrong call: an unknown filter, a value out of range, an array of no usable shape."""


class FileError(CulensError):
    """A file could not be read or written. The message names it."""


class FilterError(CulensError):
    """A step cannot run on this image or on this engine."""


class NotEnoughMemoryError(CulensError):
    """The work does not fit in the memory of the card or of the host."""


class CudaError(CulensError):
    """CUDA is absent or has failed. The CPU engine can still do the work."""


class CompileError(CudaError):
    """A kernel did not compile. The message holds the compiler's log."""
