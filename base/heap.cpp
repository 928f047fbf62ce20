#include "base/heap.hpp"

#include <cstdint>
#include <cstdlib>
#include <malloc.h>
#include <sys/mman.h>
#include <utility>

namespace lockstep {
namespace {

constexpr std::size_t huge_page_size = std::size_t{2} << 20;
/// Below the largest mmap threshold that glibc accepts.
constexpr std::size_t advised_size = 15 * huge_page_size;

} // namespace

void tune_heap() {
#ifdef M_TOP_PAD
    ::mallopt(M_TOP_PAD, huge_page_size);
    ::mallopt(M_MMAP_THRESHOLD, advised_size + huge_page_size);
    ::mallopt(M_TRIM_THRESHOLD, advised_size + 4 * huge_page_size);
#endif
    prefer_huge_pages();
}

void prefer_huge_pages() {
    thread_local bool is_done = false;
    if (std::exchange(is_done, true)) {
        return;
    }
    // The block returns to the top of the thread's heap, where the advice stays with it.
    auto* block = static_cast<char*>(std::malloc(advised_size));
    if (block != nullptr) {
        const std::size_t skipped =
            huge_page_size - reinterpret_cast<std::uintptr_t>(block) % huge_page_size;
        ::madvise(block + skipped, advised_size - huge_page_size, MADV_HUGEPAGE);
    }
    std::free(block);
}

} // namespace lockstep
