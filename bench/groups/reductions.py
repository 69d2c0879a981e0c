"""Reductions, scans, and programs that map and reduce the same rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from bench import problems
from bench.problems import VOCABULARY, Problem
from bench.row import Array, Module, Row, ways

Draw = Callable[[Generator, int], Problem]


def rows_between(shortest: int, longest: int) -> Draw:
    def draw(rng: Generator, size: int) -> Problem:
        length = min(size, round(shortest * (longest / shortest) ** rng.random()))
        return problems.of_floats(rng, (math.ceil(size / length), length))

    return draw


SHORT, USUAL, LONG = rows_between(2, 64), rows_between(256, 4096), rows_between(*[VOCABULARY] * 2)


def flat(rng: Generator, size: int) -> Problem:
    return problems.of_floats(rng, (size,))


def matrix(rng: Generator, size: int) -> Problem:
    return problems.of_floats(rng, problems.shape_of(rng, size, 2))


def box(rng: Generator, size: int) -> Problem:
    return problems.of_floats(rng, problems.shape_of(rng, size, 3))


def integers(dtype: Any) -> Draw:
    def draw(rng: Generator, size: int) -> Problem:
        return Problem([rng.integers(0, 127, problems.shape_of(rng, size, 2), dtype)], "uniform")

    return draw


def rare_flags(rng: Generator, size: int) -> Problem:
    shape = problems.shape_of(rng, size, 2)
    return Problem([rng.random(shape, np.float32) < 0.5 / shape[1]], "under one true in a row")


def rows_and_weights(rng: Generator, size: int) -> Problem:
    problem = USUAL(rng, size)
    problem.inputs += [rng.random(problem.inputs[0].shape[1], np.float32) for _ in range(2)]
    return problem


def logits_and_labels(rng: Generator, size: int) -> Problem:
    problem = USUAL(rng, size)
    count, classes = problem.inputs[0].shape
    problem.inputs.append(rng.integers(0, classes, count, np.int32))
    return problem


def softmax(xp: Module, x: Array) -> Array:
    weights = xp.exp(x - xp.max(x, -1, keepdims=True))
    return weights / xp.sum(weights, -1, keepdims=True)


def logsumexp(xp: Module, x: Array) -> Array:
    peak = xp.max(x, -1, keepdims=True)
    return xp.log(xp.sum(xp.exp(x - peak), -1)) + peak[:, 0]


def plain_logcumsumexp(xp: Module, x: Array) -> Array:
    """For a library that lacks it. Float64 keeps terms far below a row's peak."""
    peak = xp.max(x, -1, keepdims=True).astype(xp.float64)
    return (xp.log(xp.cumsum(xp.exp(x - peak), -1)) + peak).astype(x.dtype)


def layer_norm(xp: Module, x: Array, scale: Array, bias: Array) -> Array:
    centred = x - xp.mean(x, -1, keepdims=True)
    variance = xp.mean(centred * centred, -1, keepdims=True)
    return centred * (1 / xp.sqrt(variance + 1e-5)) * scale + bias


def rms_norm(xp: Module, x: Array, scale: Array, _bias: Array) -> Array:
    return x * (1 / xp.sqrt(xp.mean(x * x, -1, keepdims=True) + 1e-5)) * scale


def cross_entropy(xp: Module, x: Array, labels: Array) -> Array:
    return logsumexp(xp, x) - xp.take_along_axis(x, labels[:, None], -1)[:, 0]


def row(key: str, title: str, draw: Draw, program: Callable[..., Any], **peers: Any) -> Row:
    """`peers` has the program of each that writes it another way."""
    reference = peers.get("numpy", program)

    def in_double(xp: Module, x: np.ndarray, *rest: np.ndarray) -> Any:
        result = reference(xp, x.astype(np.float64), *rest)
        return result.astype(x.dtype) if result.dtype == np.float64 else result

    others = {name: ways(way) for name, way in peers.items()}
    return Row(key, title, "reduction", draw, program, others, in_double, 1e-4, 1e-4)


def call(name: str, axis: Any) -> Callable[..., Any]:
    return lambda xp, x: getattr(xp, name)(x, axis=axis)


def softmax_row(key: str, title: str, draw: Draw) -> Row:
    return row(key, title, draw, call("softmax", -1), numpy=softmax, jax=softmax, cupy=softmax)


def max_row(key: str, title: str, draw: Draw, axis: int) -> Row:
    return row(key, title, draw, call("max", axis), torch=call("amax", axis))


ROWS = [
    row("sum", "sum, whole array", flat, lambda xp, x: xp.sum(x)),
    row("sum-rows", "sum of rows", USUAL, call("sum", -1)),
    row("sum-short-rows", "sum, rows of 2 to 64", SHORT, call("sum", -1)),
    row("sum-columns", "sum of columns", matrix, call("sum", 0)),
    row("sum-few-columns", "sum, 2 to 64 columns", SHORT, call("sum", 0)),
    row("sum-outer-axes", "sum, first and last of 3 axes", box, call("sum", (0, 2))),
    row("squared-error", "sum of (a - b)²", problems.pair, lambda xp, a, b: xp.sum((a - b) ** 2)),
    row("mean-rows", "mean of rows", USUAL, call("mean", -1)),
    max_row("max-short-rows", "max, rows of 2 to 64", SHORT, -1),
    max_row("max-int8", "max of rows, int8", integers(np.int8), -1),
    max_row("max-int16", "max of columns, int16", integers(np.int16), 0),
    row("any-rows", "any, of rows", rare_flags, call("any", -1)),
    row("argmax-long-rows", f"argmax, rows of {VOCABULARY:,}", LONG, call("argmax", -1)),
    row("argmax-rows", "argmax of rows", USUAL, call("argmax", -1)),
    row("argmax-short-rows", "argmax, rows of 2 to 64", SHORT, call("argmax", -1)),
    row("argmin-columns", "argmin of columns", matrix, call("argmin", 0)),
    row("cumsum", "cumsum, 1-d", flat, call("cumsum", 0)),
    row("cumsum-rows", "cumsum of rows", USUAL, call("cumsum", -1)),
    row("cumsum-columns", "cumsum of columns", matrix, call("cumsum", 0)),
    row(
        "logcumsumexp",
        "logcumsumexp of rows",
        USUAL,
        call("logcumsumexp", -1),
        numpy=lambda xp, x: xp.logaddexp.accumulate(x, -1),
        jax=lambda xp, x: xp.logaddexp.accumulate(x, 1),
        cupy=plain_logcumsumexp,
    ),
    softmax_row("softmax", "softmax of rows", USUAL),
    softmax_row("softmax-short-rows", "softmax, rows of 2 to 64", SHORT),
    softmax_row("softmax-long-rows", f"softmax, rows of {VOCABULARY:,}", LONG),
    row(
        "logsumexp",
        "logsumexp of rows",
        USUAL,
        call("logsumexp", -1),
        numpy=logsumexp,
        jax=logsumexp,
        cupy=logsumexp,
    ),
    row(
        "var-rows",
        "var of rows",
        USUAL,
        call("var", -1),
        torch=lambda _, x: x.var(-1, correction=0),
    ),
    row(
        "layer-norm",
        "layer norm, from plain ops",
        rows_and_weights,
        layer_norm,
        torch=lambda torch, x, scale, bias: torch.layer_norm(x, x.shape[-1:], scale, bias),
    ),
    row(
        "rms-norm",
        "RMS norm, from plain ops",
        rows_and_weights,
        rms_norm,
        torch=lambda torch, x, scale, _: torch.rms_norm(x, x.shape[-1:], scale, 1e-5),
    ),
    row(
        "cross-entropy",
        "cross-entropy, from plain ops",
        logits_and_labels,
        cross_entropy,
        torch=lambda torch, x, labels: torch.nn.functional.cross_entropy(
            x, labels.long(), reduction="none"
        ),
    ),
    row(
        "median-rows",
        "median of rows",
        USUAL,
        call("median", -1),
        torch=lambda torch, x: torch.quantile(x, 0.5, -1),
    ),
]
