"""32-bit digests of tensors, for the trace. They need only torch, and are alike on every device."""

from __future__ import annotations

import ctypes
from typing import Any
from zlib import crc32

import torch
from torch.multiprocessing.reductions import StorageWeakRef

# A CRC runs at a quarter of the speed of torch's integer sums, so whole blocks are first reduced
# to the sums of their rows and columns. Changes cancel only if they do so in both.
ROWS, COLUMNS = 16, 509
BLOCK = ROWS * COLUMNS * 8
# Memory that NumPy or a file shares can change without an operator. Up to this size it is read
# again for each use; beyond it, only a sample is.
LARGEST_REREAD = 4 << 20
# The system gives larger allocations as fresh pages of zeros, which a program may never touch.
LARGEST_ZEROED = 256 << 20
# ctypes makes a new type for each length, which is slow, so one is cut to size.
ANY_LENGTH = ctypes.c_char * (1 << 46)


class Memory:
    """What is known of one storage."""

    def __init__(self, storage: Any) -> None:
        self.reference = StorageWeakRef(storage)  # keeps its address from being used again
        self.digests: dict[tuple[int, int], tuple[bytes, int]] = {}
        self.is_scratch = False
        self.unread: list[int] = []  # calls whose output no operator has read yet


def is_plain(tensor: Any) -> bool:
    """Whether its elements lie in a storage."""
    special = tensor.layout != torch.strided or tensor.is_meta or tensor.is_nested
    return not special and tensor.data_ptr() != 0


def is_borrowed(tensor: Any) -> bool:
    """Whether NumPy or a file may share its memory. Early releases of torch cannot tell."""
    storage = tensor.untyped_storage()
    return not (hasattr(storage, "resizable") and storage.resizable())


def bytes_of(storage: Any, start: int, size: int) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage, start, (size,))


def zero_from(tensor: Any, start: int) -> None:
    """Makes unwritten memory the same in every run."""
    if is_plain(tensor):
        storage = tensor.untyped_storage()
        size = storage.nbytes() - start
        if size > 0 and not tensor.is_cpu:
            bytes_of(storage, start, size).zero_()
        elif 0 < size <= LARGEST_ZEROED:
            ctypes.memset(storage.data_ptr() + start, 0, size)


def view_of(address: int, size: int) -> memoryview:
    return memoryview(ANY_LENGTH.from_address(address))[:size]


def crc_of(tensor: Any, crc: int) -> int:
    tensor = tensor.cpu()
    return crc32(view_of(tensor.data_ptr(), tensor.numel() * tensor.element_size()), crc)


def digest_of_span(tensor: Any, size: int) -> int:
    """Of the `size` bytes from the tensor's first element on."""
    if size < BLOCK and tensor.is_cpu:
        return crc32(view_of(tensor.data_ptr(), size))
    start = tensor.storage_offset() * tensor.element_size()
    span = bytes_of(tensor.untyped_storage(), start, size)
    whole = size - size % BLOCK
    crc = crc_of(span[whole:], 0) if whole < size else 0
    if whole:
        aligned = span[:whole] if start % 8 == 0 else span[:whole].clone()
        blocks = aligned.view(torch.int64).view(-1, ROWS, COLUMNS)
        crc = crc_of(blocks.sum(1).sum(0), crc_of(blocks.sum(2), crc))
    return crc


def is_dense(steps: list[tuple[int, int]]) -> bool:
    """Whether dimensions, as strides and lengths, cover one span without a gap or an overlap."""
    expected = 1
    for stride, length in sorted(steps):
        if stride != expected:
            return False
        expected *= length
    return True


class Digests:
    def __init__(self) -> None:
        self.memories: dict[int, Memory] = {}
        self.sweep_at = 1000

    def known(self, tensor: Any) -> Memory | None:
        return self.memories.get(tensor.untyped_storage()._cdata) if is_plain(tensor) else None

    def memory(self, tensor: Any) -> Memory:
        storage = tensor.untyped_storage()
        if storage._cdata not in self.memories:
            if len(self.memories) >= self.sweep_at:
                items = self.memories.items()
                self.memories = {key: each for key, each in items if not each.reference.expired()}
                self.sweep_at = 2 * len(self.memories) + 1000
            self.memories[storage._cdata] = Memory(storage)
        return self.memories[storage._cdata]

    def of(self, tensor: Any, memory: Memory | None) -> tuple[object, ...]:
        """Covers the tensor's own elements, and nothing else in its storage."""
        if not is_plain(tensor):
            if tensor.layout == torch.sparse_coo:
                return self.of(tensor._indices(), None) + self.of(tensor._values(), None)
            if tensor.layout == torch.sparse_csr:
                return self.of(tensor.col_indices(), None) + self.of(tensor.values(), None)
            return (tensor.dtype,)
        if memory and memory.is_scratch:
            return ()
        shape = tuple(tensor.shape)
        size = tensor.numel() * tensor.element_size()
        order: object = None
        if not tensor.is_contiguous():
            steps = [(step, n) for step, n in zip(tensor.stride(), shape) if n > 1 and step]
            if not is_dense(steps):
                return tensor.dtype, shape, None, digest_of_span(tensor.contiguous(), size)
            # Read in the order of memory, so that a transposed weight shares its digest.
            order = [step for step, n in zip(tensor.stride(), shape) if n > 1]
            size = max((step * n for step, n in steps), default=1) * tensor.element_size()
        return tensor.dtype, shape, order, self.of_span(tensor, size)

    def of_span(self, tensor: Any, size: int) -> int:
        if size < BLOCK or not tensor.is_cpu:
            return digest_of_span(tensor, size)
        if size <= LARGEST_REREAD and is_borrowed(tensor):
            return digest_of_span(tensor, size)
        # The sample shows writes that are no operators, such as a compiled kernel's.
        words = view_of(tensor.data_ptr(), size - size % 8).cast("B").cast("Q")
        sample = words[:: len(words) // 128 | 1].tobytes()
        digests = self.memory(tensor).digests
        key = tensor.data_ptr(), size
        if key not in digests or digests[key][0] != sample:
            if len(digests) > 100:
                digests.clear()
            digests[key] = sample, digest_of_span(tensor, size)
        return digests[key][1]
