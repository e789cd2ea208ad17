"""Decorators that list a reference under its filter's name. They differ in how they treat alpha."""

import numpy as np

from tests.filters.pictures import has_alpha, premultiplied, straight

REFERENCES = {}


def colour_of(values):
    return values[..., : values.shape[2] - has_alpha(values)]


def with_alpha_of(values, colour):
    """A single channel of `colour` stands for all that the values have."""
    count = colour_of(values).shape[2]
    colour = np.broadcast_to(colour, (*values.shape[:2], max(count, colour.shape[2])))
    return np.dstack([colour, values[..., count:]])


def reference(function):
    REFERENCES[function.__name__] = function
    return function


def on_colour(function):
    def with_alpha_kept(values, filter, depth):
        return with_alpha_of(values, function(colour_of(values), filter, depth))

    REFERENCES[function.__name__] = with_alpha_kept
    return function


def counting(function):
    """The function also gets a mask of the pixels that are visible."""

    def with_alpha_kept(values, filter, depth):
        visible = values[..., -1] > 0 if has_alpha(values) else np.full(values.shape[:2], True)
        return with_alpha_of(values, function(colour_of(values), filter, depth, visible))

    REFERENCES[function.__name__] = with_alpha_kept
    return function


def composite(function):
    """The function also gets alpha, and returns colour."""

    def with_alpha_kept(values, filter, depth):
        alpha = values[..., -1:] if has_alpha(values) else np.ones_like(values[..., :1])
        return with_alpha_of(values, function(colour_of(values), alpha, filter))

    REFERENCES[function.__name__] = with_alpha_kept
    return function


def averaging(function):
    def weighted(values, filter, depth):
        return straight(function(premultiplied(values), filter, depth))

    REFERENCES[function.__name__] = weighted
    return function
