#include "resolver/candidates/best_files.hpp"

#include "packages/pypi/wheel_name.hpp"

#include <algorithm>

namespace lockstep::resolver {

bool UsableFile::operator<(const UsableFile& other) const {
    if (const auto order = version <=> other.version; std::is_neq(order)) {
        return std::is_gt(order);
    }
    const auto rank = [](const UsableFile& each) {
        return std::tie(each.is_sdist, each.is_new, each.yanked, each.tag);
    };
    if (rank(*this) != rank(other)) {
        return rank(*this) < rank(other);
    }
    const auto ours = pypi::parse_build_tag(build);
    const auto theirs = pypi::parse_build_tag(other.build);
    return std::tie(theirs, source, listed.file->filename) <
           std::tie(ours, other.source, other.listed.file->filename);
}

void add_best_files(Package& package, const std::deque<UsableFile>& files, bool wants_sdists) {
    std::vector<const UsableFile*> sorted;
    sorted.reserve(files.size());
    for (auto each = files.rbegin(); each != files.rend(); ++each) {
        sorted.push_back(&*each);
    }
    std::stable_sort(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return *a < *b; });
    std::vector<const UsableFile*> best;
    const UsableFile* before = nullptr;
    for (const UsableFile* each : sorted) {
        if (before == nullptr || before->version != each->version ||
            (!before->is_sdist && each->is_sdist && (wants_sdists || !each->is_new))) {
            best.push_back(each);
        }
        before = each;
    }

    std::vector<Candidate> others = std::move(package.candidates);
    std::stable_sort(others.begin(), others.end(),
                     [](const Candidate& a, const Candidate& b) { return a.version > b.version; });
    std::vector<Candidate>& all = package.candidates = {};
    all.reserve(others.size() + best.size());
    auto other = others.begin();
    for (const UsableFile* each : best) {
        for (; other != others.end() && other->version >= each->version; ++other) {
            all.push_back(std::move(*other));
        }
        Distribution from{each->listed, package.sources[each->source]};
        Candidate& added = all.emplace_back();
        added.version = each->version;
        if (each->is_sdist) {
            added.details = SourcePackage{std::move(from)};
        } else {
            added.details = Wheel{std::move(from)};
        }
    }
    std::move(other, others.end(), std::back_inserter(all));
}

} // namespace lockstep::resolver
