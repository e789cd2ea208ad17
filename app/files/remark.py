"""The milder kind of sentence about an export."""


class Remark(str):
    """On a change that is asked for or in the format's nature. All others tell of a loss."""
