"""Random shapes, values, layouts and indices."""

import numpy as np

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16"] + ["float32", "float64"] * 5
COMPLEX = ["complex64", "complex128"]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 6e4, 0.5, -1.0]


def random_shape(random):
    """Mostly tiny axes and lengths around a vector's; now and then enough elements for blocks and threads."""
    shape = [
        random.choice([1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33]) for _ in range(random.choice([0, *[1, 2, 3] * 5, 4]))
    ]
    if shape and random.random() < 0.3:
        axis = random.randrange(len(shape))
        shape[axis] = 1
        shape[axis] = random.choice([0, 64, 67, 131, 300, 1 + random.choice([3000, 200000]) // int(np.prod(shape))])
    return tuple(shape)


def random_values(random, shape, dtype):
    rng, dtype = np.random.default_rng(random.getrandbits(32)), np.dtype(dtype)
    if dtype.kind == "b":
        return np.array(rng.random(shape) < random.choice([0.02, 0.5, 0.98]))
    if dtype.kind == "c":
        values = np.empty(shape, dtype)
        values.real, values.imag = (random_values(random, shape, values.real.dtype) for _ in range(2))
        return values
    if dtype.kind == "f":
        ordinary, special = rng.normal(0, 3, shape), rng.choice(SPECIAL, shape)
    else:
        limits = np.iinfo(dtype)
        ordinary = rng.integers(max(limits.min, -9), 10, shape, dtype)
        special = rng.choice(np.array([limits.min, limits.max, limits.max // 3], dtype), shape)
    return np.where(rng.random(shape) < random.choice([0, 0, 0.1]), special, ordinary).astype(dtype)


def _permuted(random, x):
    order = random.sample(range(x.ndim), x.ndim)
    return x.transpose(order).copy().transpose(np.argsort(order).tolist())


def _strided(random, x):
    steps = [random.choice([1, 1, 2, 3, -1, -2]) for _ in x.shape]
    base = np.zeros(
        [size * abs(step) + random.choice([0, 1]) for size, step in zip(x.shape, steps, strict=True)], x.dtype
    )
    view = base[*(slice(None, None, step) for step in steps), ...][*map(slice, x.shape), ...]
    view[...] = x
    return view


def _broadcast(random, x):
    return np.broadcast_to(x[*(slice(random.choice([1, None])) for _ in x.shape), ...], x.shape)


def _unaligned(random, x):
    field = np.zeros(x.shape, [("padding", "u1"), ("value", x.dtype)])["value"]
    field[...] = x
    return field


def _swapped(random, x):
    return x.astype(x.dtype.newbyteorder())


def random_layout(random, x):
    for change in random.choices([_permuted, _strided] * 3 + [_broadcast, _unaligned, _swapped], k=random.randrange(3)):
        x = change(random, x)
    return x


def random_slices(random, shape):
    """The text of a basic index."""
    items = []
    for size in shape:
        start, stop = sorted(random.randint(0, size) for _ in range(2))
        choices = [":", ":", ":", "1:", ":-1", "::2", "::-1", "1::3", f"{start}:{stop + 1}", f"{stop}:{start}:-1"]
        items.append(random.choice([*choices, str(random.randrange(-size, size))] if size else choices))
    if random.random() < 0.15:
        items.insert(random.randint(0, len(items)), "None")
    return ", ".join(items) or "..."


def describe(name, x):
    return f"# {name}: {x.dtype}{list(x.shape)}, strides {x.strides}"
