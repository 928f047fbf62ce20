#include "fetch/upkeep.hpp"

#include "base/io/listing.hpp"

#include <chrono>

namespace lockstep {
namespace {

struct Shelf {
    std::size_t name_size; ///< in hex digits; lockstep gave no other name
    std::chrono::seconds lifetime;
};

Shelf shelf_of(const std::string& folder) {
    using namespace std::chrono_literals;
    if (folder == "files") {
        // A running `lock` reads a download just after it has kept it.
        return {64, 1min};
    }
    return folder == "drafts" ? Shelf{16, 24h} : Shelf{40, 30 * 24h};
}

} // namespace

std::vector<fs::path> spent_fetch_files(const fs::path& cache_dir, const std::set<Sha256>& wanted) {
    const fs::path root = cache_dir / "fetch";
    const auto now = fs::file_time_type::clock::now();
    std::vector<fs::path> spent;
    for (const std::string& folder : names_in(root)) {
        const Shelf shelf = shelf_of(folder);
        for (const std::string& name : names_in(root / folder)) {
            if (name.size() != shelf.name_size ||
                name.find_first_not_of("0123456789abcdef") != std::string::npos ||
                (folder == "files" && wanted.contains(Sha256::parse(name)))) {
                continue;
            }
            std::error_code gone;
            const auto time = fs::last_write_time(root / folder / name, gone);
            if (!gone && time < now - shelf.lifetime) {
                spent.push_back(root / folder / name);
            }
        }
    }
    return spent;
}

} // namespace lockstep
