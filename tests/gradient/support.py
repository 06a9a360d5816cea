"""Compares gradients with central differences of the plain function."""

import numpy as np

import lanewise as lw


def arrays(*shapes, seed=0):
    """Between 0.5 and 1.5. A shape that starts with "c" is of complex numbers."""
    rng = np.random.default_rng(seed)

    def draw(shape):
        return (
            rng.uniform(0.5, 1.5, shape[1:]) + 1j * rng.uniform(-1, 1, shape[1:])
            if shape[:1] == ("c",)
            else rng.uniform(0.5, 1.5, shape)
        )

    return [np.asarray(draw(shape)) for shape in shapes]


def weighed(result):
    """A real scalar in which each element counts differently."""
    result = np.asarray(result)
    weights = np.cos(np.arange(result.size) + 0.5).reshape(result.shape)
    return (
        (result.real * weights).sum() + (result.imag * weights**2).sum()
        if result.dtype.kind == "c"
        else (result * weights).sum()
    )


def assert_gradients(function, gradients, args, tolerance=2e-6, step=1e-6):
    """Along a random direction in each argument."""
    rng = np.random.default_rng(1)
    for position, (x, gradient) in enumerate(zip(args, gradients, strict=False)):
        assert (type(gradient), np.shape(gradient), np.result_type(gradient)) == (
            type(x),
            np.shape(x),
            np.result_type(x),
        )
        direction = rng.normal(size=np.shape(x)) + (1j * rng.normal(size=np.shape(x)) if np.iscomplexobj(x) else 0)
        moved = [np.asarray(x + sign * step * direction) for sign in (1, -1)]
        copies = [[np.copy(each) if isinstance(each, np.ndarray) else each for each in args] for _ in moved]
        up, down = (
            function(*rest[:position], y if isinstance(x, np.ndarray) else y.item(), *rest[position + 1 :])
            for y, rest in zip(moved, copies, strict=True)
        )
        scale = np.sum(np.abs(gradient * direction)) + 1e-3 * max(abs(up), 1)
        found, wanted = np.vdot(gradient, direction).real, (up - down) / (2 * step)
        assert abs(found - wanted) <= tolerance * scale, f"argument {position}: {found} for {wanted}"


def check(function, *args, count=None, replays=True, tolerance=2e-6):
    """The first `count` arguments are differentiated. It also checks the value, and that they stay as they were."""
    args = list(args)
    compiled = lw.value_and_grad(function, tuple(range(len(args) if count is None else count)))
    kept = [np.copy(x) if isinstance(x, np.ndarray) else x for x in args]
    value, gradients = compiled(*args)
    np.testing.assert_equal(args[:count], kept[:count])
    np.testing.assert_allclose(value, function(*kept), rtol=1e-9, atol=1e-12)
    assert_gradients(function, gradients, args, tolerance)
    if replays:
        compiled(*args)
        before = lw.stats().traces
        np.testing.assert_equal(compiled(*args), (value, gradients))
        assert lw.stats().traces == before
    return compiled


def check_map(function, *shapes, **options):
    return check(lambda *args: weighed(function(*args)), *arrays(*shapes), **options)


def check_second_order(function, *args):
    first = lw.grad(function, tuple(range(len(args))))
    check(lambda *args: sum(weighed(each) for each in first(*args)), *args, replays=False)
