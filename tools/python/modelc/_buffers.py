"""NumPy arrays in memory that the device reaches itself, so that the host does not copy them.

An array keeps its buffer alive, the buffer keeps its device alive, and no run writes to a buffer
while an array or a view of it exists.
"""

from __future__ import annotations

import ctypes
import math
import mmap
import sys
import threading
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._errors import Error
from ._system import call_around_fork

if TYPE_CHECKING:
    from numpy.typing import NDArray

# A smaller output takes less time to copy than to lend.
_MIN_LENT_BYTES = 256 << 10
# In `y = session.run(x)`, the last result is still alive during the run.
_BUFFERS_PER_OUTPUT = 3
# Of the whole process. The memory is pinned, and a driver may allow only 4,096 allocations.
_MAX_BUFFERS, _MAX_BYTES = 256, 1 << 30
# The same on Linux and macOS. The mmap module does not name it.
_MAP_FIXED = 0x10


def _round_up(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


class _Loan:
    """What an array and all its views have as their base."""

    def __init__(self, buffer: Buffer, size: int) -> None:
        self.buffer, self.size = buffer, size
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (buffer.address, False),
        }


class Buffer:
    """A `modelc_buffer` with room for `size` bytes in whole pages, from `address` on."""

    def __init__(self, device: _native.Handle, size: int) -> None:
        c = _native.library()
        # The further page also covers the few bytes that kernels bind beyond a tensor.
        self.handle = _native.Handle(
            c.modelc_buffer_create,
            c.modelc_buffer_release,
            device,
            _round_up(size) + mmap.PAGESIZE,
            None,
        )
        info = c.modelc_buffer_get_info(self.handle)[0]
        self.size, self.address = size, _round_up(info.data)
        self.suits_outputs = bool(info.is_cached) and self.address == info.data
        self._loan: weakref.ref[_Loan] | None = None
        with _registry.lock:
            _registry.buffers.add(self)

    def get_loan(self) -> _Loan | None:
        return None if self._loan is None else self._loan()

    def lend(self, shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> NDArray[Any]:
        loan = _Loan(self, size)
        with _registry.lock:
            self._loan = weakref.ref(loan)
        return np.asarray(loan).view(dtype).reshape(shape)


class _Registry:
    """All buffers of the process.

    A forked child either lacks a driver's mappings or shares them with its parent. So it gets a
    private copy of each array, at the array's address.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.buffers: weakref.WeakSet[Buffer] = weakref.WeakSet()
        self._saved: list[tuple[int, bytearray]] = []
        call_around_fork(self._save, self._resume, self._restore)

    def has_room(self, size: int) -> bool:
        with self.lock:
            sizes = [buffer.size for buffer in self.buffers]
        return len(sizes) < _MAX_BUFFERS and sum(sizes) + size <= _MAX_BYTES

    def _save(self) -> None:
        self.lock.acquire()
        loans = [buffer.get_loan() for buffer in self.buffers]
        self._saved = [
            (loan.buffer.address, bytearray(np.asarray(loan).data))
            for loan in loans
            if loan is not None and loan.size != 0
        ]

    def _resume(self) -> None:
        self._saved = []
        self.lock.release()

    def _restore(self) -> None:
        if sys.platform == "win32":
            raise AssertionError("Windows has no fork")
        saved, self._saved = self._saved, []
        self.lock, self.buffers = threading.RLock(), weakref.WeakSet()
        access = mmap.PROT_READ | mmap.PROT_WRITE
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
        for address, data in saved:
            map_pages = ctypes.CDLL(None, use_errno=True).mmap
            map_pages.restype = ctypes.c_void_p
            start, size = ctypes.c_void_p(address), ctypes.c_size_t(len(data))
            if map_pages(start, size, access, flags, -1, ctypes.c_int64(0)) != address:
                raise OSError(ctypes.get_errno(), "cannot copy modelc's arrays into the child")
            ctypes.memmove(address, np.frombuffer(data, np.uint8).ctypes.data, len(data))


_registry = _Registry()


class OutputPool:
    """The buffers for one output of a session, whose size is guessed from the last run."""

    def __init__(self, device: _native.Handle) -> None:
        self._device = device
        self._buffers: list[Buffer] = []
        self._expected = 0
        self._is_usable = True

    def offer(self) -> Buffer | None:
        """A buffer for the next run, or None if its output is to be copied."""
        size = self._expected
        if size < _MIN_LENT_BYTES or not self._is_usable:
            return None
        self._buffers = [buffer for buffer in self._buffers if buffer.size >= size]
        for buffer in self._buffers:
            if buffer.get_loan() is None:
                return buffer
        # The spare room keeps an output that grows from needing a new buffer in every run.
        size += size // 4
        if len(self._buffers) == _BUFFERS_PER_OUTPUT or not _registry.has_room(size):
            return None
        try:
            buffer = Buffer(self._device, size)
        except Error:
            # The run needs no buffer, and reports a lost device itself.
            self._is_usable = False
            return None
        self._is_usable = buffer.suits_outputs
        if not self._is_usable:
            return None
        self._buffers.append(buffer)
        return buffer

    def take(
        self, tensor: _native.Tensor, dtype: np.dtype[Any], offered: Buffer | None
    ) -> NDArray[Any]:
        """The run's output as an array that belongs to the caller."""
        shape = tuple(tensor.shape[: tensor.rank])
        size = self._expected = math.prod(shape) * dtype.itemsize
        if offered is not None and tensor.data == offered.address and size >= _MIN_LENT_BYTES:
            return offered.lend(shape, dtype, size)
        return copy_out(tensor, dtype)


def copy_out(tensor: _native.Tensor, dtype: np.dtype[Any]) -> NDArray[Any]:
    return copy_into(np.empty(tensor.shape[: tensor.rank], dtype), tensor)


def copy_into(array: NDArray[Any], tensor: _native.Tensor) -> NDArray[Any]:
    if array.flags.c_contiguous:
        ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    else:
        array[...] = copy_out(tensor, array.dtype)
    return array
