"""Letting tests watch or change the kernel of every launch, by patching `Programs.kernel`."""

import contextlib

import pytest

from clarray._runtime.queue import Queue


@contextlib.contextmanager
def kernels_looked_up():
    """Look the kernel up at each start, and prepare a launch anew if that gives another one."""
    prepare_once = Queue.prepare

    def prepare(self, launch):
        if prepared := launch.prepared.get(self):
            kernel = self.programs.kernel(launch.source, launch.kernel, launch.options)
            if kernel is prepared.kernel:
                return prepared
            launch.prepared.pop(self, None)
        return prepare_once(self, launch)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Queue, "prepare", prepare)
        yield
