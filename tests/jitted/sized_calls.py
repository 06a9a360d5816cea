"""Calls that one trace serves at all ordinary sizes of `x`, one a line."""

ON_VECTORS = """
x + 1
x * len(x)
x / x.size
x / x.shape[0] ** 0.5
x.sum()
x.mean()
x.std()
x.var(ddof=1)
x.max() - x.min()
x.argmax()
(x - x.mean()) / x.std()
np.cumsum(x)
np.diff(x)
np.diff(x, 2)
np.diff(x, prepend=0)
np.gradient(x)
x[1:] - x[:-1]
x[::2]
x[::-1] + x
x[1::3] * 2
x[:5] + x[-5:]
x[-1] + x[0]
x[len(x) // 2]
x[: len(x) // 2] + 1
x[len(x) // 4 : -len(x) // 4] * 2
x[: len(x) // 8 * 8].reshape(-1, 8).sum(1)
x[: len(x) // 4 * 4].reshape(len(x) // 4, 4).T.copy()
np.append(x[0], x[1:] - 0.97 * x[:-1])
np.concatenate([x, x[::-1], [1.0]])
np.concatenate([x, np.zeros(len(x) // 2)])
np.stack([x, -x], -1)
np.column_stack([x, x])
np.hstack([x, x])
np.vstack([x, x])
np.pad(x, 3)
np.pad(x, (2, 5), "reflect")
np.pad(x, 4, "edge")
np.pad(x, 4, "wrap")
np.pad(x, (0, -len(x) % 16))
np.pad(x, (0, len(x) // 2), constant_values=1.5)
np.pad(x, len(x) // 3, "symmetric")
np.roll(x, 3)
np.roll(x, -2) + x
np.roll(x, len(x) // 3)
np.fft.fftshift(x)
np.flip(x)
np.tile(x, 3)
np.tile(x[:4], len(x))
np.repeat(x, 2)
np.repeat(x[:3], len(x))
x * np.arange(len(x))
x * np.arange(1, len(x) + 1)
x * np.arange(len(x), dtype=np.float32)
x[np.arange(len(x))]
x * np.sin(np.arange(len(x)) * 0.1)
x * np.linspace(0, 1, len(x))
x * np.hanning(len(x))
x + np.ones(len(x))
x + np.full(x.shape, 2.0)
x + np.full_like(x, len(x))
np.zeros_like(x) + x
np.zeros((len(x), 3)) + x[:, None]
np.broadcast_to(x, (3, len(x))) * 2
np.broadcast_arrays(x[:, None], x[:4])[0] + 1
np.outer(x, x[:3])
x[:, None] * x[:3]
x @ x
np.dot(x, x)
np.linalg.norm(x)
np.einsum("i,i", x, x)
np.where(x > 0, x, 0)
x[x > 0].sum()
x[x > 0].mean()
np.clip(x, -1, 1)
np.sort(x) * 2
np.sort(x) + x
np.median(x) + x
np.abs(np.fft.rfft(x)) ** 2
np.convolve(x, [1.0, 2.0, 1.0], "same") + x
np.bincount((x > 0) * 2, x, 3)
np.histogram(x, 5, (-1, 1), weights=x)[0]
np.interp(x, [0.0, 1.0, 2.0], [1.0, 3.0, 2.0])
np.interp(np.linspace(0, 1, 50), np.linspace(0, 1, len(x)), x)
np.lib.stride_tricks.sliding_window_view(x, 5).mean(1)
np.lib.stride_tricks.sliding_window_view(x, 8)[::4].max(1)
np.lib.stride_tricks.as_strided(x, (len(x) - 3, 4), x.strides * 2).sum(1)
np.array_split(x, 3)[1] * 2
np.split(x, [3, 7])[2] + 1
np.trapezoid(x)
np.average(x, weights=np.abs(x))
np.nanmean(x)
np.nanmax(x)
np.nan_to_num(x)
np.polyval([1.0, 2.0, 3.0], x)
np.isclose(x, 0.5).any()
np.count_nonzero(x > 0) / len(x)
x.astype(np.float32).view(np.uint8)[::4] + 1
x[[0, 2, -1]]
x[(x > 0).astype(int)]
np.take(x, [1, 2])
np.delete(x, 2)
np.insert(x, 2, 1.0)
np.resize(x, (2, len(x)))
np.unwrap(x)
np.ediff1d(x)
np.cumprod(np.tanh(x))
np.maximum.accumulate(x)
lw.softmax(x)
lw.pad(x, (1, len(x) // 2))
lw.reshape(x, (len(x), 1)) + 1
lw.layer_norm(x)
x[: min(len(x), 500)] * 2
x.shape
(len(x), x.nbytes, x.strides)
f"{len(x)} samples"
x * (len(x) % 2)
x if len(x) > 1 else -x
np.packbits(x > 0)
np.select([x > 1, x < 0], [x, -x], 0.5)
np.digitize(x, [0.0, 1.0])
np.searchsorted(np.sort(x), 0.0)
np.r_[x, 1.0, x]
np.atleast_2d(x) * 2
np.vander(x, 3)
x.flat[3] + x.ravel()
""".strip().splitlines()

ON_MATRICES = """
x + 1
x.T * 2
x.T.copy()
x.sum(0)
x.sum(1)
x.sum()
x.mean(0) + x
x - x.mean(1, keepdims=True)
(x - x.mean(0)) / x.std(0)
x.argmax(1)
x.max(0)
np.exp(x) / np.exp(x).sum(1, keepdims=True)
lw.softmax(x)
lw.softmax(x, axis=0)
lw.layer_norm(x)
np.cumsum(np.cumsum(x, 0), 1)
x.ravel() * 2
x.T.ravel()
x.reshape(-1)[::2] + 1
x.reshape(x.shape[1], x.shape[0]) + 1
x.reshape(len(x), -1, 1) * 2
x[1:-1, 1:-1] + x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2]
x[::2, ::2] * 2
x[::-1, ::-1] + x
x[0] + x[-1]
x[:, 0] * x[:, -1]
x[len(x) // 2] + 1
x[(len(x) - 8) // 2 : (len(x) - 8) // 2 + 8, (x.shape[1] - 8) // 2 :][:, :8] * 2
x[: len(x) // 2 * 2, : x.shape[1] // 2 * 2].reshape(len(x) // 2, 2, -1, 2).mean((1, 3))
x[np.arange(len(x)), x.argmax(1)]
np.take_along_axis(x, x.argmax(1)[:, None], 1)
np.pad(x, 2)
np.pad(x, ((1, 2), (3, 0)), "reflect")
np.pad(x, ((0, -len(x) % 8), (0, 0)))
np.roll(x, 1, 0) + np.roll(x, -1, 1)
np.roll(x, (len(x) // 2, 2), (0, 1))
np.rot90(x) * 2
np.gradient(x)
np.diff(x, axis=0)
np.concatenate([x, x], 1)
np.stack([x, x, x], -1) * [1.0, 2.0, 3.0]
np.stack([x, x, x], -1) @ np.array([0.2, 0.5, 0.3])
np.tile(x, (2, 2))
x.repeat(2, 0).repeat(2, 1)
np.kron(x, np.ones((2, 2)))
x * np.arange(len(x))[:, None] + np.arange(x.shape[1])
x * np.indices(x.shape)[0]
x * np.meshgrid(np.arange(x.shape[1]), np.arange(len(x)))[0]
x * np.mgrid[: len(x), : x.shape[1]][0]
x * np.hypot(*np.ogrid[: len(x), : x.shape[1]])
np.tril(x)
np.triu(x, 1)
np.trace(x)
x.diagonal() * 2
x + np.eye(*x.shape)
x @ x[0]
(x @ x.T) * 2
np.einsum("ij,ij->i", x, x)
np.einsum("ij->ji", x) * 2
np.linalg.norm(x, axis=1)
x[x[:, 0] > 0].sum(0)
np.where(x > x.mean(), x, 0)
np.sort(x, 1)[:, -2:] * 2
np.lib.stride_tricks.sliding_window_view(x, (3, 3)).max((2, 3))
np.asfortranarray(x) * 2
np.ascontiguousarray(x.T)
np.zeros_like(x.T) + x.T
np.zeros(x.shape, order="F") + x
x / np.prod(x.shape)
x / (x.shape[0] * x.shape[1])
np.moveaxis(x[None], 0, -1) * 2
np.block([[x, x], [x, x]])
x.flags.c_contiguous
""".strip().splitlines()
