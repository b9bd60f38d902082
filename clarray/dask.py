"""CLArray as the chunk type of `dask.array`. Importing this module registers it with Dask.

It also adds the backend "clarray", for `to_backend` and for the setting "array.backend".
"""

from collections import Counter
from typing import Any

import dask.array as da
import numpy as np
from dask import config
from dask.array import dispatch
from dask.array.backends import ArrayBackendEntrypoint, array_creation_dispatch
from dask.sizeof import sizeof
from dask.tokenize import normalize_token
from distributed import Client, Scheduler, SchedulerPlugin, Worker, WorkerPlugin

from clarray import _lazy, random
from clarray._api.creation.arrays import asarray, empty
from clarray._api.indexing.take import take
from clarray._api.linalg.einsum import einsum
from clarray._api.linalg.tensordot import tensordot
from clarray._api.shape.stack import concatenate
from clarray._array import CLArray
from clarray._ops.core import host
from clarray._ops.core.promotion import on_device
from clarray._runtime import selection

__all__ = ["assign_devices"]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

_PLACE = "clarray_place"


def assign_devices(client: Client) -> dict[str, int]:
    """Give each worker of a cluster its own default device, also those that start later.

    - `client`: a `distributed.Client` whose workers hold no CLArray yet.

    A machine's worker processes share out the devices that have the kind and the driver of its
    default one, and double up if there are too few. The result has, by the address of each worker,
    the index of its device in `clarray.devices()` there. A worker's error is raised here.

    >>> import clarray.dask
    >>> from distributed import Client
    >>> local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    >>> with Client(n_workers=1, processes=False, **local) as client:
    ...     len(clarray.dask.assign_devices(client))
    1
    """
    client.register_plugin(_Places())
    client.register_plugin(_OwnDevice())
    return client.run(_device_index)


class _Places(SchedulerPlugin):
    """Numbers the worker processes of each machine. A number is free again once its worker ends."""

    name = "clarray-places"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        scheduler.handlers[_PLACE] = self._claim

    def _claim(self, address: str, count: int) -> int:
        """Return the least used of `count` places, or that of a worker in the same process."""
        asking = self._scheduler.workers[address]
        taken = {
            each.pid: each.extra[_PLACE]
            for each in self._scheduler.workers.values()
            if each.host == asking.host and _PLACE in each.extra
        }
        uses = Counter(taken.values())
        asking.extra[_PLACE] = taken.get(asking.pid, min(range(count), key=uses.__getitem__))
        return asking.extra[_PLACE]


class _OwnDevice(WorkerPlugin):
    """Sets a worker's default device. Unpickling this there imports the registrations below."""

    name = "clarray-device"
    idempotent = True

    async def setup(self, worker: Worker) -> None:
        usual = selection.default_device()
        alike = [
            index
            for index, each in enumerate(selection.devices())
            if (each.kind, each.driver) == (usual.kind, usual.driver)
        ]
        place = await getattr(worker.scheduler, _PLACE)(address=worker.address, count=len(alike))
        selection.set_process_default(alike[place])


def _device_index() -> int:
    return selection.devices().index(selection.default_device())


class _BitGenerator(random.Philox):
    """Dask seeds a stream for each chunk from an attribute that NumPy keeps private."""

    @property
    def _seed_seq(self) -> np.random.SeedSequence:
        return self.seed_seq


def _create(name: str, *args: Any, **kwargs: Any) -> da.Array:
    """Call Dask's own function, with an example of the chunks that it should make."""
    example = {"like" if name == "arange" else "meta": empty(0)}
    create, device = getattr(da, name), selection.default_device()
    with config.set({"array.backend": "numpy"}):
        if not device.has_float64 and any(kwargs.get("dtype") is x for x in (None, float, complex)):
            kwargs["dtype"] = on_device(create(*args, **kwargs).dtype, device)
        return create(*args, **(example | kwargs))


class _Backend(ArrayBackendEntrypoint):
    """Makes chunks on the default device of the process that computes them."""

    RandomState = random.RandomState
    default_bit_generator = _BitGenerator

    @classmethod
    def to_backend_dispatch(cls) -> Any:
        return asarray

    @staticmethod
    def to_backend(data: da.Array, **kwargs: Any) -> da.Array:
        return data if isinstance(data._meta, CLArray) else data.map_blocks(asarray, **kwargs)

    @staticmethod
    def empty(*args: Any, **kwargs: Any) -> da.Array:
        return _create("empty", *args, **kwargs)

    @staticmethod
    def zeros(*args: Any, **kwargs: Any) -> da.Array:
        return _create("zeros", *args, **kwargs)

    @staticmethod
    def ones(*args: Any, **kwargs: Any) -> da.Array:
        return _create("ones", *args, **kwargs)

    @staticmethod
    def full(*args: Any, **kwargs: Any) -> da.Array:
        return _create("full", *args, **kwargs)

    @staticmethod
    def arange(*args: Any, **kwargs: Any) -> da.Array:
        return _create("arange", *args, **kwargs)


def _token(x: CLArray) -> tuple[Any, ...]:
    return "CLArray", repr(x.dtype), normalize_token(host.download(x._codes))


def _size(x: CLArray) -> int:
    """Count the bytes of the elements, once only along an axis that is broadcast."""
    return x[tuple(slice(None if stride else 1) for stride in x.strides)].nbytes


# Chunks travel as pickles, whose data Dask sends without a copy, so no serializer is registered.
da.register_chunk_type(CLArray)
normalize_token.register(CLArray, _token)
sizeof.register(CLArray, _size)
dispatch.concatenate_lookup.register(CLArray, concatenate)
dispatch.einsum_lookup.register(CLArray, einsum)
dispatch.empty_lookup.register(CLArray, empty)
dispatch.percentile_lookup.register(CLArray, dispatch.percentile_lookup.dispatch(np.ndarray))
dispatch.take_lookup.register(CLArray, take)
dispatch.tensordot_lookup.register(CLArray, tensordot)
dispatch.to_numpy_dispatch.register(CLArray, np.asarray)
array_creation_dispatch.register_backend("clarray", _Backend())
