"""How operations run: for each family, a planner beside its OpenCL C."""
