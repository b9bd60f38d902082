"""A table with missing values: cleaning, summaries and groups."""

import numpy as np


def main(size=1_000_000):
    rng = np.random.default_rng(4)
    n = size // 5
    store = rng.integers(100, 150, size=n)
    age = rng.normal(40, 12, n).round()
    income = rng.lognormal(10, 0.5, n)
    visits = rng.poisson(4, n)
    spent = 0.01 * income + 20 * visits + rng.exponential(50, n)
    data = np.column_stack((age, income, visits, spent, rng.random(n)))
    data[rng.random(data.shape) < 0.03] = np.nan

    missing = np.isnan(data).sum(axis=0)
    complete = data[~np.isnan(data).any(axis=1)]
    q1, q3 = np.nanpercentile(data, [25, 75], axis=0)
    outliers = (data < q1 - 1.5 * (q3 - q1)) | (data > q3 + 1.5 * (q3 - q1))
    scores = (data - np.nanmean(data, axis=0)) / np.nanstd(data, axis=0)

    filled = data.copy()
    holes = np.where(np.isnan(filled))
    filled[holes] = np.take(np.nanmedian(data, axis=0), holes[1])

    stores, group, counts = np.unique(store, return_inverse=True, return_counts=True)
    means = np.bincount(group, weights=filled[:, 3]) / counts
    medians = np.array([np.median(filled[store == s, 3]) for s in stores[:10]])
    bracket = np.digitize(filled[:, 0], [18, 30, 45, 65])
    ranked = np.lexsort((-filled[:, 3], store))
    return {
        "missing": missing,
        "outliers": outliers.sum(axis=0),
        "largest score": np.nanmax(np.abs(scores), axis=0),
        "correlation": np.corrcoef(complete, rowvar=False),
        "best stores": stores[np.argsort(-means)[:5]],
        "medians": medians,
        "by age": [filled[bracket == b, 3].mean() for b in range(5)],
        "best customers": filled[ranked[np.cumsum(counts) - counts], 3],
    }
