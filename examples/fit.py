"""Fits a damped, driven pendulum to noisy measurements, with gradients through its time loop, and plots the fit."""

import argparse
import math

import numpy as np
import scipy.optimize
from matplotlib.figure import Figure

import lanewise as lw

STEP, COUNT = 0.01, 2000
NAMES = "stiffness", "damping", "drive", "first angle"
TRUTH, GUESS = np.array([4.0, 0.3, 0.8, 1.2]), np.array([3.6, 0.6, 0.3, 0.8])


def swing(parameters):
    """The angle at each step."""
    stiffness, damping, drive, angle = parameters
    angles, speed = np.empty(COUNT), 0.0
    for k in range(COUNT):
        speed += STEP * (drive * math.cos(1.2 * STEP * k) - stiffness * math.sin(angle) - damping * speed)
        angle += STEP * speed
        angles[k] = angle
    return angles


def misfit(parameters, measured):
    return np.mean((swing(parameters) - measured) ** 2)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default="fit.png", help="where to save the plot (default: fit.png)")
    output = parser.parse_args(argv).output

    measured = swing(TRUTH) + np.random.default_rng(0).normal(0, 0.1, COUNT)
    fit = scipy.optimize.minimize(lw.value_and_grad(misfit), GUESS, (measured,), "L-BFGS-B", jac=True)
    for name, found, true in zip(NAMES, fit.x, TRUTH, strict=True):
        print(f"{name}: {found:.3f} (truly {true})")

    figure, times = Figure((9, 4), layout="constrained"), STEP * np.arange(COUNT)
    axes = figure.subplots(subplot_kw={"xlabel": "time (s)", "ylabel": "angle (rad)"})
    axes.plot(times, measured, ".", color="silver", markersize=2, label="measured")
    axes.plot(times, swing(GUESS), "--", label="first guess")
    axes.plot(times, swing(fit.x), label=f"fit, after {fit.nfev} gradients")
    axes.legend()
    figure.savefig(output)
    print(f"Saved {output}")
    return fit.x


if __name__ == "__main__":
    main()
