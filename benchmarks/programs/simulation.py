"""Grids, particles and meshes."""

import numpy as np

from benchmarks.programs.catalogue import program


@program(lambda rng: (rng.normal(size=(512, 512)), rng.normal(size=(512, 512)), 0.05, 0.04, 10))
def relax_pressure_inplace(p, source, dx, dy, sweeps):
    """Run Jacobi sweeps on a pressure Poisson equation with wall boundaries."""
    wx, wy = 1 / dx**2, 1 / dy**2
    for _ in range(sweeps):
        old = p.copy()
        p[1:-1, 1:-1] = (
            wx * (old[1:-1, :-2] + old[1:-1, 2:]) + wy * (old[:-2, 1:-1] + old[2:, 1:-1]) - source[1:-1, 1:-1]
        ) / (2 * (wx + wy))
        p[:, 0] = p[:, 1]
        p[:, -1] = p[:, -2]
        p[0] = p[1]
        p[-1] = 0
    return p


def _laplacian(field):
    return sum(np.roll(field, shift, axis) for axis in (0, 1) for shift in (1, -1)) - 4 * field


@program(lambda rng: (rng.random((512, 512)), 0.3 * rng.random((512, 512)), 4))
def react_and_diffuse_inplace(u, v, steps, feed=0.035, kill=0.06):
    """Advance a Gray-Scott system on a periodic grid."""
    for _ in range(steps):
        reaction = u * v * v
        u += 0.16 * _laplacian(u) - reaction + feed * (1 - u)
        v += 0.08 * _laplacian(v) + reaction - (feed + kill) * v
    return u, v


@program(lambda rng: (rng.random((1500, 1500)) < 0.3,))
def game_of_life(board):
    """Compute the next generation of Conway's automaton."""
    rows, columns = board.shape
    padded = np.pad(board.astype(np.uint8), 1, mode="wrap")
    neighbours = np.zeros(board.shape, dtype=np.uint8)
    for i in range(3):
        for j in range(3):
            neighbours += padded[i : i + rows, j : j + columns]
    return (neighbours == 3) | (board & (neighbours == 4))


@program(lambda rng: (rng.normal(size=(1000, 3)), rng.uniform(0.5, 2, 1000)))
def gravitational_acceleration(position, mass, softening=0.1):
    """Sum the pull of every body on every other."""
    offset = position[np.newaxis, :, :] - position[:, np.newaxis, :]
    distance2 = np.einsum("ijk,ijk->ij", offset, offset) + softening**2
    return np.sum(offset * (mass * distance2**-1.5)[:, :, np.newaxis], axis=1)


@program(lambda rng: (rng.normal(size=(100000, 3)), rng.integers(0, 100000, (200000, 3))))
def face_normals(vertices, faces):
    """Give each triangle of a mesh its unit normal and its area."""
    corners = vertices[faces]
    normal = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    length = np.linalg.norm(normal, axis=1)
    proper = length > 1e-12
    normal[proper] /= length[proper, np.newaxis]
    return normal, length / 2


@program(lambda rng: (rng.uniform(-2, 1, (400, 600)), rng.uniform(-1, 1, (400, 600)), 12))
def escape_time(real, imaginary, limit):
    """Count the steps for which each point stays near the Mandelbrot set."""
    x, y = np.zeros_like(real), np.zeros_like(real)
    count = np.zeros(real.shape, dtype=int)
    for _ in range(limit):
        near = x * x + y * y <= 4
        x[near], y[near] = x[near] ** 2 - y[near] ** 2 + real[near], 2 * x[near] * y[near] + imaginary[near]
        count += near
    return count
