"""Options, returns and risk."""

import math

import numpy as np
from scipy import special

from benchmarks.programs.catalogue import program


def _options(rng):
    spot, strike = rng.uniform(60, 140, 400000), rng.uniform(60, 140, 400000)
    return spot, strike, rng.uniform(0.05, 3, 400000), 0.03, rng.uniform(0.1, 0.6, 400000)


@program(_options)
def black_scholes(spot, strike, years, rate, volatility, kind="call"):
    """Price a book of European options and give their delta and vega."""
    spot, strike, years, volatility = (np.asarray(a, dtype=float) for a in (spot, strike, years, volatility))
    if (years <= 0).any():
        raise ValueError("an option has already expired")
    sign = 1 if kind == "call" else -1
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    delta = sign * special.ndtr(sign * d1)
    price = spot * delta - sign * strike * np.exp(-rate * years) * special.ndtr(sign * (d1 - spread))
    vega = spot * np.sqrt(years) * np.exp(-0.5 * d1**2) / math.sqrt(2 * math.pi)
    return price, delta, vega


def _prices(rng):
    return 100 * np.exp(np.cumsum(rng.normal(2e-4, 0.01, (2520, 500)), axis=0))


@program(lambda rng: (_prices(rng),))
def performance_summary(prices, periods=252):
    """Report each asset's Sharpe ratio, Sortino ratio and deepest drawdown."""
    returns = np.diff(prices, axis=0) / prices[:-1]
    mean = returns.mean(axis=0) * np.sqrt(periods)
    downside = np.sqrt(np.mean(np.minimum(returns, 0) ** 2, axis=0))
    wealth = np.cumprod(1 + returns, axis=0)
    drawdown = wealth / np.maximum.accumulate(wealth, axis=0) - 1
    return mean / returns.std(axis=0, ddof=1), mean / downside, drawdown.min(axis=0)


@program(lambda rng: (_prices(rng), 20))
def bollinger_signals(prices, window, width=2.0):
    """Mark the days on which a price leaves its moving band."""
    windows = np.lib.stride_tricks.sliding_window_view(prices, window, axis=0)
    score = np.full_like(prices, np.nan)
    score[window - 1 :] = (prices[window - 1 :] - windows.mean(axis=-1)) / windows.std(axis=-1)
    signal = np.zeros(prices.shape, dtype=np.int8)
    signal[score > width] = -1
    signal[score < -width] = 1
    return score, signal


@program(lambda rng: (rng.standard_normal((20000, 100)), 100.0, 105.0, 0.03, 0.2))
def asian_barrier_option(shocks, spot, strike, rate, volatility, barrier=80.0, years=1.0):
    """Price an average-rate option with a knock-out from simulated paths."""
    step = years / shocks.shape[1]
    paths = spot * np.exp(np.cumsum((rate - volatility**2 / 2) * step + volatility * np.sqrt(step) * shocks, axis=1))
    payoff = np.maximum(paths.mean(axis=1) - strike, 0) * (paths.min(axis=1) > barrier) * np.exp(-rate * years)
    return payoff.mean(), payoff.std(ddof=1) / np.sqrt(payoff.size)


@program(lambda rng: (rng.uniform(0, 0.08, 30000), rng.uniform(0.005, 0.09, 30000), rng.integers(1, 61, 30000)))
def bond_risk(coupon, yields, periods):
    """Compute the price, duration and convexity of semi-annual bonds."""
    t = np.arange(1, 61)
    flows = 50 * coupon[:, None] * (t <= periods[:, None]) + 100 * (t == periods[:, None])
    present = flows / np.power(1 + yields[:, None] / 2, t)
    price = present.sum(axis=1)
    return price, np.einsum("bt,t->b", present, t / 2) / price, np.sum(present * t * (t + 1), axis=1) / (4 * price)
