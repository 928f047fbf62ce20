#include "resolver/candidates/best_files.hpp"

#include "packages/pypi/wheel_name.hpp"

#include <algorithm>

namespace lockstep::resolver {

bool BestFiles::Offer::operator<(const Offer& other) const {
    if (const auto order = version <=> other.version; std::is_neq(order)) {
        return std::is_gt(order);
    }
    const auto rank = [](const Offer& offer) {
        return std::tie(offer.is_sdist, offer.merit.unpinned, offer.merit.yanked, offer.merit.tag);
    };
    if (rank(*this) != rank(other)) {
        return rank(*this) < rank(other);
    }
    const auto ours = pypi::parse_build_tag(merit.build);
    const auto theirs = pypi::parse_build_tag(other.merit.build);
    return std::tie(theirs, merit.source, file->filename) <
           std::tie(ours, other.merit.source, other.file->filename);
}

void BestFiles::offer(const Candidate& file, const Merit& merit) {
    offers_.push_back({file.version, !file.is_wheel(), merit, file.file, file.index});
}

void BestFiles::add_to(Package& package, bool wants_sdists) {
    std::vector<const Offer*> sorted;
    sorted.reserve(offers_.size());
    for (auto offer = offers_.rbegin(); offer != offers_.rend(); ++offer) {
        sorted.push_back(&*offer);
    }
    std::stable_sort(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return *a < *b; });
    std::vector<const Offer*> best;
    const Offer* before = nullptr;
    for (const Offer* offer : sorted) {
        if (before == nullptr || before->version != offer->version ||
            (!before->is_sdist && offer->is_sdist && (wants_sdists || !offer->merit.unpinned))) {
            best.push_back(offer);
        }
        before = offer;
    }

    std::vector<Candidate> others = std::move(package.candidates);
    std::stable_sort(others.begin(), others.end(),
                     [](const Candidate& a, const Candidate& b) { return a.version > b.version; });
    std::vector<Candidate>& all = package.candidates = {};
    all.reserve(others.size() + best.size());
    auto other = others.begin();
    for (const Offer* offer : best) {
        for (; other != others.end() && other->version >= offer->version; ++other) {
            all.push_back(std::move(*other));
        }
        Candidate& added = all.emplace_back();
        added.version = offer->version;
        added.file = offer->file;
        added.index = offer->index;
        added.source = package.sources[offer->merit.source];
        added.kind = offer->is_sdist ? PackageKind::sdist : PackageKind::wheel;
    }
    std::move(other, others.end(), std::back_inserter(all));
}

} // namespace lockstep::resolver
