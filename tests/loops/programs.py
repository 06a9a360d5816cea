"""Loops as people write them. Each takes two float arrays of one length and a square one, and needs no fallback."""

import math
from types import SimpleNamespace

import numpy as np

PROGRAMS = {}
LIMIT = 30


def program(function):
    return PROGRAMS.setdefault(function.__name__, function)


def arguments(n, dtype="f8", seed=0):
    random = np.random.default_rng([n, seed])
    return [random.uniform(0.1, 1, shape).astype(dtype) for shape in (n, n, (n, n))]


@program
def moving_average(x, y, grid):
    level = 0
    for i, sample in enumerate(x):
        level = 0.25 * sample + 0.75 * level
        y[i] = level
    return level


@program
def best_so_far(x, y, grid):
    best, where = -math.inf, None
    for i in range(len(x)):
        if x[i] > best:
            best, where = x[i], i
    return best, where


@program
def edit_distance(x, y, grid):
    cost = np.zeros((len(x) + 1, len(y) + 1), np.int32)
    cost[0], cost[:, 0] = np.arange(len(y) + 1), np.arange(len(x) + 1)
    for i in range(1, len(x) + 1):
        for j in range(1, len(y) + 1):
            change = 0 if int(4 * x[i - 1]) == int(4 * y[j - 1]) else 1
            cost[i, j] = min(cost[i - 1, j] + 1, cost[i, j - 1] + 1, cost[i - 1, j - 1] + change)
    return cost


@program
def insertion_sort(x, y, grid):
    for i in range(1, len(x)):
        j = i
        while j > 0 and x[j - 1] > x[j]:
            x[j], x[j - 1] = x[j - 1], x[j]
            j -= 1


@program
def forward_substitution(x, y, grid):
    for i in range(len(x)):
        x[i] = (y[i] - grid[i, :i] @ x[:i]) / (grid[i, i] + len(x))


@program
def elimination_with_pivots(x, y, grid):
    grid += len(x) * np.eye(len(x))[::-1]
    for k in range(len(x) - 1):
        pivot = k + np.argmax(abs(grid[k:, k]))
        if pivot != k:
            grid[[k, pivot]] = grid[[pivot, k]]
        grid[k + 1 :, k] /= grid[k, k]
        grid[k + 1 :, k + 1 :] -= np.outer(grid[k + 1 :, k], grid[k, k + 1 :])


@program
def windows_that_are_cut_at_the_ends(x, y, grid):
    for i in range(len(x)):
        y[i] = x[max(0, i - 2) : i + 3].mean() + x[i::3].max()


@program
def leapfrog(x, y, grid):
    now, before = grid, np.zeros_like(grid)
    for step in range(len(x) + 9):
        before[1:-1] = 0.3 * (now[2:] + now[:-2]) - 0.2 * before[1:-1]
        before[0, 0] += math.sin(0.1 * step)
        now, before = before, now
    return now, now is grid


@program
def iteration_to_convergence(x, y, grid):
    root, rounds = np.ones_like(x), 0
    while True:
        last, root = root, (root + x / root) / 2
        rounds += 1
        if np.abs(root - last).max() < 1e-4 or rounds == LIMIT:
            break
    return root, rounds


@program
def search_with_else(x, y, grid):
    for i, (a, b) in enumerate(zip(x, y, strict=True)):
        if a < 0.3:
            continue
        if a > 2 * b:
            found = i
            break
    else:
        return "none"
    return found


@program
def return_from_within(x, y, grid):
    for row in grid:
        for item in reversed(row):
            if item > 0.97:
                return row, item
    return None


@program
def escape_times(x, y, grid):
    counts = np.zeros(grid.shape, np.int64)
    for i in range(len(x)):
        for j in range(len(y)):
            a = b = 0.0
            count = 0
            while count < 20 and a * a + b * b < 4:
                a, b = a * a - b * b - float(x[i]), 2 * a * b + float(y[j])
                count += 1
            counts[i, j] = count
    return counts


@program
def histogram(x, y, grid):
    bins = np.zeros(10, int)
    for value in grid.ravel():
        bins[math.floor(value * 10) % 10] += 1
    return bins


@program
def independent_rounds(x, y, grid):
    for i in range(len(x)):
        for j in range(len(y)):
            if x[i] > y[j]:
                grid[i, j] = math.sqrt(x[i] - y[j])
            else:
                grid[i, j] *= np.exp(y[j])


@program
def checksum(x, y, grid):
    total, weights = 1, (3, 5, 7)
    for k, byte in enumerate((x * 255).astype(np.uint8)):
        total = (total * 31 + int(byte) * weights[k % 3]) & 0xFFFFFF
        for _ in range(2):
            total ^= total >> 7
    return total


def _slope(state, stiffness=0.5):
    return np.array([state[1], -stiffness * state[0]])


@program
def integrator_with_a_helper(x, y, grid):
    state, path = np.array([1.0, 0.0]), np.empty((len(x), 2))
    for k in range(len(x)):
        state = state + 0.1 * _slope(state + 0.05 * _slope(state))
        path[k] = state
    return path


class Diffusion:
    def __init__(self, field):
        self.field, self.time, self.settings = field, 0, SimpleNamespace(rate=0.2)

    @property
    def change(self):
        return self.settings.rate * (np.roll(self.field, 1) - self.field)

    def step(self):
        self.field = self.field + self.change
        self.time += 0.5


@program
def methods_that_set_attributes(x, y, grid):
    model = Diffusion(x)
    while model.time < len(x):
        model.step()
    return model.field, model.time


@program
def selections(x, y, grid):
    for k in range(len(x)):
        y[k] = grid[grid > x[k] / 2].sum()
        grid[grid > 0.9] -= 0.01
