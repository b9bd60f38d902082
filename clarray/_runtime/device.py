"""A device as users see it."""

import pyopencl as cl

from clarray._runtime.drivers.habits import is_cpu, limits_kernels
from clarray._runtime.drivers.host_process import signal_handlers_kept
from clarray._runtime.exiting import driver_lock
from clarray._runtime.forking import Drivers, refuse_if_forked
from clarray._runtime.launch import Launch
from clarray._runtime.queue import Queue
from clarray._runtime.traits import Traits, read_traits


class Device:
    """An OpenCL device. Get one from `devices`, `default_device` or an array's `device`.

    Pass it as `device=` to a function that makes arrays, or to `use_device` or `x.to_device`.
    Operands on two devices raise ValueError.

    >>> device = xp.default_device()
    >>> widest = xp.float64 if device.has_float64 else xp.float32
    >>> xp.empty(3, device=device).dtype == widest
    True
    """

    __slots__ = ("_cl_device", "_opened", "_traits")
    _opening = driver_lock()

    def __init__(self, cl_device: cl.Device) -> None:
        self._cl_device = cl_device
        self._traits = read_traits(cl_device)
        if limits_kernels(cl_device):
            self._traits = self._traits._replace(group_limit=self._group_limit)
        self._opened: Queue | None = None

    @property
    def name(self) -> str:
        """The name that the driver gives the device."""
        return self._traits.name

    @property
    def kind(self) -> str:
        """Either "cpu" or "gpu"; accelerators count as GPUs."""
        return "cpu" if is_cpu(self._cl_device) else "gpu"

    @property
    def driver(self) -> str:
        """The name and version of the driver."""
        return self._traits.driver

    @property
    def has_float64(self) -> bool:
        """Whether float64 and complex128 arrays can live on the device."""
        return self._traits.has_float64

    @property
    def has_subnormals(self) -> bool:
        """Whether float32 arithmetic is sure to keep numbers below 1.2e-38, and not zero them."""
        return self._traits.has_subnormals

    def __repr__(self) -> str:
        return f"<Device {self.name!r} ({self.kind}, {self.driver})>"

    def __deepcopy__(self, memo: object) -> "Device":
        return self

    @property
    def _queue(self) -> Queue:
        if Drivers.inherited:
            refuse_if_forked()
        if self._opened is None:
            with self._opening, signal_handlers_kept():
                if self._opened is None:
                    self._opened = Queue(self._cl_device, self.kind == "cpu")
        return self._opened

    def _group_limit(self, launch: Launch) -> int:
        programs = self._queue.programs
        return programs.group_limit(programs.kernel(launch.source, launch.kernel, launch.options))

    def _posing_as(self, traits: Traits) -> "Device":
        """Return a device that runs on this one the kernels meant for `traits`."""
        twin = Device(self._cl_device)
        twin._traits = traits
        twin._opened = self._queue
        return twin
