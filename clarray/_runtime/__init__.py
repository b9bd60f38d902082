"""Devices, queues, memory and programs: the only layer that talks to OpenCL."""
