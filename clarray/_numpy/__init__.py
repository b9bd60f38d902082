"""The names that NumPy has beyond the standard. `clarray` loads them at their first use."""

__all__: list[str] = []
