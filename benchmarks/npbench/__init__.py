"""NPBench's NumPy programs, read from a checkout of github.com/spcl/npbench."""
