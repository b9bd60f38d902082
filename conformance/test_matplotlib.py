"""Matplotlib draws the same picture from CLArrays as from NumPy arrays."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import clarray as xp
from tests.device_needs import as_held
from tests.support import random

DATA = as_held(np.linspace(0, 1, 8)), random(8, "float64"), random((8, 8), "float64")
PLOTS = {
    "plot": lambda axes, x, y, z: axes.plot(x, y),
    "plot of columns": lambda axes, x, y, z: axes.plot(z),
    "imshow": lambda axes, x, y, z: axes.figure.colorbar(axes.imshow(z, vmax=z.max())),
    "hist": lambda axes, x, y, z: axes.hist(y, bins=x),
    "scatter": lambda axes, x, y, z: axes.scatter(x, y, s=50 * x, c=y),
    "contour": lambda axes, x, y, z: axes.contour(x, x, z),
    "contourf": lambda axes, x, y, z: axes.contourf(z, levels=x),
    "pcolormesh": lambda axes, x, y, z: axes.pcolormesh(x, x, z),
    "bar": lambda axes, x, y, z: axes.bar(x, y, width=0.1),
    "errorbar": lambda axes, x, y, z: axes.errorbar(x, y, yerr=x),
    "fill_between": lambda axes, x, y, z: axes.fill_between(x, y, where=y > 0),
    "quiver": lambda axes, x, y, z: axes.quiver(x, x, z, z.T),
    "limits": lambda axes, x, y, z: (axes.set_xlim(x[1], x[5]), axes.axvline(x[2])),
}


def picture(plot, *data):
    canvas = FigureCanvasAgg(Figure(figsize=(2, 2), dpi=50))
    plot(canvas.figure.subplots(), *data)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


@pytest.mark.parametrize("name", PLOTS)
def test_the_picture_is_the_same(name):
    found = picture(PLOTS[name], *map(xp.asarray, DATA))
    np.testing.assert_array_equal(found, picture(PLOTS[name], *DATA))
