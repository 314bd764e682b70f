"""Which of some options is best, and what choosing each would lose, from joint draws."""

from collections.abc import Callable

from arraybandits.backend.protocols import Array, Backend


def tie(backend: Backend) -> float:
    """Values count as tied within this fraction: a few units of the last place."""
    return min(16 * backend.eps, 2.5e-7)


def near_best(values: Array, backend: Backend) -> Array:
    """Which options share the highest value, along the last axis."""
    best = backend.row_maxima(values)
    return values >= best - abs(best) * tie(backend)


def wins(draws: Array, backend: Backend) -> Array:
    """One for the best option, shared equally in a tie."""
    tied = backend.cast(near_best(draws, backend))
    return tied / backend.xp.sum(tied, axis=-1, keepdims=True)


def losses(draws: Array, backend: Backend) -> Array:
    return backend.row_maxima(draws) - draws


def average(
    measure: Callable[[Array, Backend], Array],
    draw: Callable[[int], Array],
    samples: int,
    at_once: int,
    backend: Backend,
) -> Array:
    """The mean of a measure over draws, of which only some are held at a time."""
    sizes = (min(at_once, samples - done) for done in range(0, samples, at_once))
    return sum(backend.xp.sum(measure(draw(size), backend), axis=0) for size in sizes) / samples
