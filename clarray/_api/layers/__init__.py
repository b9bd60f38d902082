"""The layers of `clarray.nn` that are compositions of other public functions."""
