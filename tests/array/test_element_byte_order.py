"""An element is in the machine's byte order, as NumPy's scalars are."""

import numpy as np

import clarray as xp


def test_an_element_of_an_array_in_the_other_order_shows_its_bytes():
    given = np.arange(4, dtype=np.dtype(np.float32).newbyteorder())
    assert xp.asarray(given)[1].reshape(1).tobytes() == given[1].reshape(1).tobytes()
