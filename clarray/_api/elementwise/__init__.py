"""The ufuncs, and other functions of each element."""
