"""Files, text, and sharing arrays with pyopencl."""
