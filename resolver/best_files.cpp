#include "resolver/best_files.hpp"

#include <algorithm>

namespace lockstep::resolver {

bool Merit::operator<(const Merit& other) const {
    return std::tie(unpinned, yanked, tag, other.build, source, filename) <
           std::tie(other.unpinned, other.yanked, other.tag, build, other.source, other.filename);
}

void BestFiles::offer(const Candidate& file, Merit merit) {
    Release& release = releases_[file.version];
    Best& best = file.is_wheel() ? release.wheel : release.sdist;
    if (best.file == nullptr || merit < best.merit) {
        best = {std::move(merit), file.file, file.index, file.version};
    }
}

void BestFiles::add_to(Package& package, bool wants_sdists) {
    std::vector<Candidate> others = std::move(package.candidates);
    std::stable_sort(others.begin(), others.end(),
                     [](const Candidate& a, const Candidate& b) { return a.version > b.version; });
    std::vector<Candidate>& all = package.candidates = {};
    all.reserve(others.size() + releases_.size());
    const auto add = [&](Best& best, PackageKind kind) {
        all.push_back({.version = std::move(best.version),
                       .file = best.file,
                       .index = best.index,
                       .source = package.sources[best.merit.source],
                       .kind = kind});
    };
    auto other = others.begin();
    for (auto& [version, release] : releases_) {
        for (; other != others.end() && other->version >= version; ++other) {
            all.push_back(std::move(*other));
        }
        if (release.wheel.file != nullptr) {
            add(release.wheel, PackageKind::wheel);
        }
        if (release.sdist.file != nullptr &&
            (release.wheel.file == nullptr || wants_sdists || !release.sdist.merit.unpinned)) {
            add(release.sdist, PackageKind::sdist);
        }
    }
    std::move(other, others.end(), std::back_inserter(all));
}

} // namespace lockstep::resolver
