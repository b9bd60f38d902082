"""Prices of European, Asian and barrier options, by Monte Carlo."""

import numpy as np


def main(size=1_000_000, steps=50):
    rng = np.random.default_rng(42)
    paths = size // steps
    spot, strike, rate, sigma, years = 100.0, 105.0, 0.03, 0.25, 1.0
    dt = years / steps

    z = rng.standard_normal((paths // 2, steps))
    z = np.concatenate([z, -z])
    log_returns = (rate - 0.5 * sigma**2) * dt + sigma * np.sqrt(dt) * z
    prices = spot * np.exp(np.cumsum(log_returns, axis=1))
    prices = np.hstack([np.full((len(prices), 1), spot), prices])
    discount = np.exp(-rate * years)

    final = prices[:, -1]
    european = discount * np.maximum(final - strike, 0)
    asian = discount * np.maximum(prices.mean(axis=1) - strike, 0)
    barrier = np.where(np.any(prices > 140, axis=1), 0.0, european)
    drawdown = (1 - prices / np.maximum.accumulate(prices, axis=1)).max(axis=1)

    profit = final - spot
    at_risk = np.percentile(profit, 5)
    return {
        "prices": [european.mean(), asian.mean(), barrier.mean()],
        "standard error": european.std(ddof=1) / np.sqrt(paths),
        "in the money": np.mean(final > strike),
        "value at risk": at_risk,
        "shortfall": profit[profit <= at_risk].mean(),
        "median drawdown": np.median(drawdown),
    }
