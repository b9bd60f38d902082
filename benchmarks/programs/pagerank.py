"""PageRank, distances and components of a graph held as two index arrays."""

import numpy as np


def main(size=1_000_000, damping=0.85):
    rng = np.random.default_rng(7)
    n = size // 10
    source = rng.integers(0, n, size)
    target = (n * rng.random(size) ** 2).astype(np.int64)
    links = np.unique((source * n + target)[source != target])
    source, target = np.divmod(links, n)

    degree = np.bincount(source, minlength=n)
    dangling = degree == 0
    rank = np.full(n, 1 / n)
    for _ in range(20):
        share = rank / np.maximum(degree, 1)
        new = np.zeros(n)
        np.add.at(new, target, share[source])
        new = damping * (new + rank[dangling].sum() / n) + (1 - damping) / n
        change = np.linalg.norm(new - rank, 1)
        rank = new
        if change < 1e-10:
            break
    top = np.argpartition(-rank, 10)[:10]

    distance = np.full(n, -1)
    distance[0] = 0
    frontier = np.array([0])
    while frontier.size:
        reached = np.unique(target[np.isin(source, frontier)])
        frontier = reached[distance[reached] < 0]
        distance[frontier] = distance.max() + 1

    component = np.arange(n)
    for _ in range(5):
        np.minimum.at(component, target, component[source])
    return {
        "top": top[np.argsort(-rank[top])],
        "rank": rank,
        "distances": np.bincount(distance + 1),
        "components": len(np.unique(component)),
    }
