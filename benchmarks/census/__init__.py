"""Every public function that computes, beside CuPy or NumPy: `python -m benchmarks.census`."""
