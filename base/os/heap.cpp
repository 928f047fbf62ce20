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

/// Before a buffer lies the size of its mapping, or 0 if it has none.
constexpr std::size_t buffer_header_size = 64;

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

void* allocate_buffer(std::size_t size) {
    size += buffer_header_size;
    const bool is_mapped = size >= huge_page_size;
    void* block = is_mapped ? ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                            : std::malloc(size);
    if (block == nullptr || block == MAP_FAILED) {
        return nullptr;
    }
    if (is_mapped) {
        ::madvise(block, size, MADV_HUGEPAGE);
    }
    *static_cast<std::size_t*>(block) = is_mapped ? size : 0;
    return static_cast<char*>(block) + buffer_header_size;
}

void free_buffer(void* buffer) {
    if (buffer == nullptr) {
        return;
    }
    void* block = static_cast<char*>(buffer) - buffer_header_size;
    if (const std::size_t mapped = *static_cast<std::size_t*>(block); mapped != 0) {
        ::munmap(block, mapped);
    } else {
        std::free(block);
    }
}

} // namespace lockstep
