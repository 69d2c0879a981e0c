"""Ops that move elements: joins, pads and rolls."""

from collections.abc import Callable
from typing import Any

from numpy.random import Generator

from bench import problems
from bench.problems import Problem
from bench.row import Row, ways

BORDER = [(0, 0), (2, 2), (2, 2)]


def images(rng: Generator, size: int) -> Problem:
    shape = problems.shape_of(rng, size, 3)
    return problems.of_floats(rng, (shape[0], *(max(3, extent) for extent in shape[1:])))


def matrices(rng: Generator, size: int) -> Problem:
    return problems.of_floats(rng, *[problems.shape_of(rng, size, 2)] * 2)


def moving(
    key: str,
    title: str,
    draw: Callable[..., Problem],
    program: Callable[..., Any],
    torch: Callable[..., Any],
) -> Row:
    return Row(key, title, "map", draw, program, {"torch": ways(torch)})


ROWS = [
    moving(
        "concatenate",
        "concatenate, last axis",
        matrices,
        lambda xp, a, b: xp.concatenate([a, b], 1),
        lambda torch, a, b: torch.cat([a, b], 1),
    ),
    moving(
        "stack",
        "stack, new last axis",
        matrices,
        lambda xp, a, b: xp.stack([a, b], 2),
        lambda torch, a, b: torch.stack([a, b], 2),
    ),
    moving(
        "pad",
        "pad two axes with zeros",
        images,
        lambda xp, a: xp.pad(a, BORDER),
        lambda torch, a: torch.nn.functional.pad(a, [2] * 4),
    ),
    moving(
        "pad-reflect",
        "pad two axes by reflection",
        images,
        lambda xp, a: xp.pad(a, BORDER, "reflect"),
        lambda torch, a: torch.nn.functional.pad(a, [2] * 4, "reflect"),
    ),
    moving(
        "roll",
        "roll two axes",
        images,
        lambda xp, a: xp.roll(a, (-3, -3), (1, 2)),
        lambda torch, a: torch.roll(a, (-3, -3), (1, 2)),
    ),
]
