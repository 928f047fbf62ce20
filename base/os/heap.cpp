#include "base/os/heap.hpp"

#include "base/os/limits.hpp"

#include <cstdint>
#include <cstdlib>
#include <malloc.h>
#include <memory>
#include <sys/mman.h>

namespace lockstep {
namespace {

constexpr std::size_t huge_page_size = std::size_t{2} << 20;
/// Below the largest mmap threshold that glibc accepts.
constexpr std::size_t advised_size = 15 * huge_page_size;

} // namespace

void tune_heap() {
#ifdef M_TOP_PAD
    if (memory_limit()) {
        // A heap for each thread would reserve 64 MB of address space apiece.
        ::mallopt(M_ARENA_MAX, 1);
    }
    ::mallopt(M_TOP_PAD, huge_page_size);
    ::mallopt(M_MMAP_THRESHOLD, advised_size + huge_page_size);
    ::mallopt(M_TRIM_THRESHOLD, advised_size + 4 * huge_page_size);
#endif
    prefer_huge_pages();
}

void prefer_huge_pages() {
    thread_local std::unique_ptr<void, void (*)(void*)> filler(nullptr, std::free);
    if (filler) {
        return;
    }
    auto* block = static_cast<char*>(std::malloc(advised_size));
    if (block == nullptr) {
        return;
    }
    const std::size_t skipped =
        huge_page_size - reinterpret_cast<std::uintptr_t>(block) % huge_page_size;
    ::madvise(block + skipped, advised_size - huge_page_size, MADV_HUGEPAGE);
    // The advised part returns to the top of the thread's heap, and so is the next to be used.
    void* kept = std::realloc(block, skipped);
    filler.reset(kept != nullptr ? kept : block);
}

} // namespace lockstep
