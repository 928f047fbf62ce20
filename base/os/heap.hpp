#pragma once

namespace lockstep {

// A short command spends more on the first touch of its memory than on its work: a fault for each
// 4 KiB, which costs microseconds in a virtual machine. These functions only advise the C library
// and the kernel.

/// Has freed memory be used again, and not given back and asked for anew. Call it first in `main`.
void tune_heap();

/// Asks for huge pages for the next megabytes that the calling thread allocates, once per thread.
/// Each is zeroed whole, so it pays only in a thread that allocates much.
void prefer_huge_pages();

} // namespace lockstep
