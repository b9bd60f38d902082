"""Non-maximum suppression."""

import math
from typing import Any

from clarray._api.creation.arrays import arange, empty
from clarray._api.elementwise.standard import maximum, minimum
from clarray._api.indexing.searching import argmax, nonzero, where
from clarray._api.layers.operands import as_floats
from clarray._api.shape.manipulation import concat, stack
from clarray._array import CLArray
from clarray._types.dtypes import INT64
from clarray._types.layout import to_integer, to_real

# Whether any box is left is asked of the device once in so many rounds.
_ROUNDS_PER_WAIT = 4


def non_max_suppression(
    boxes: CLArray,
    scores: CLArray,
    /,
    overlap: float,
    *,
    most: int | None = None,
    min_score: float | None = None,
) -> CLArray:
    """Keep each box that no better box which is kept overlaps, for every image and class.

    - `boxes`: shape (images, boxes, 4), each row two opposite corners.
    - `scores`: shape (images, classes, boxes). Among equals, the first box is the better.
    - `overlap`: a box is dropped if its intersection with one, over their union, is above this.
    - `most`: the most boxes to keep for each image and class.
    - `min_score`: only boxes with a score above this are kept.

    Returns int64 rows (image, class, box), by image, then by class, and then from the best down.
    It waits for the device, and its time grows with the most boxes that one class keeps.

    Raises ValueError for shapes that do not match or a negative `most`, and TypeError for complex
    numbers.

    >>> boxes = [[[0, 0, 4, 4], [0, 1, 4, 4], [5, 5, 6, 6]]]
    >>> xp.nn.non_max_suppression(boxes, [[[0.8, 0.9, 0.1]]], 0.5).tolist()
    [[0, 0, 1], [0, 0, 2]]
    """
    name = "non_max_suppression"
    _, (boxes, scores) = as_floats(name, boxes=boxes, scores=scores)
    if scores.ndim != 3 or boxes.shape != (len(scores), scores.shape[2], 4):
        raise ValueError(
            f"{name}: needs boxes (images, boxes, 4) and scores (images, classes, boxes), not "
            f"shapes {boxes.shape} and {scores.shape}"
        )
    overlap, count = to_real(name, "overlap", overlap), scores.shape[2]
    most = count if most is None else min(to_integer(name, "most", most), count)
    if most < 0:
        raise ValueError(f"{name}: most must be 0 or more, not {most}")
    is_left = scores > (-math.inf if min_score is None else to_real(name, "min_score", min_score))
    first, second = boxes[:, None, :, :2], boxes[:, None, :, 2:]
    low, high = minimum(first, second), maximum(first, second)
    areas, places = (high - low).prod(axis=-1), arange(count, device=boxes.device)
    images = arange(len(boxes), device=boxes.device)[:, None, None]
    # Each round takes the best box that is left, for every image and class at once.
    rounds: list[Any] = []
    while len(rounds) < most and (len(rounds) % _ROUNDS_PER_WAIT or is_left.any()):
        best = argmax(where(is_left, scores, -math.inf), axis=2, keepdims=True)
        rounds.append(where(is_left.any(axis=2, keepdims=True), best, -1))
        sides = minimum(high, high[images, 0, best]) - maximum(low, low[images, 0, best])
        shared = maximum(sides, 0).prod(axis=-1)
        ratio = shared / (areas + areas[images, 0, best] - shared)
        is_left = is_left & ~(ratio > overlap) & (places != best)
    if not rounds:
        return empty((0, 3), dtype=INT64, device=boxes.device)
    chosen = concat(rounds, axis=2)
    image, kind, turn = nonzero(chosen >= 0)
    return stack((image, kind, chosen[image, kind, turn]), axis=1)
