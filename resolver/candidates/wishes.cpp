#include "resolver/candidates/wishes.hpp"

#include "base/text.hpp"
#include "platforms/torch_choice.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

constexpr std::int64_t seconds_per_year = 365LL * 24 * 60 * 60;

/// What a conda build string or a local version says of the hardware that a build uses.
enum class Device { cpu, unnamed, gpu };

Device device_in(std::string_view label) {
    if (contains_any(label, {"cuda", "gpu", "rocm"})) {
        return Device::gpu;
    }
    return contains_any(label, {"cpu"}) ? Device::cpu : Device::unnamed;
}

/// A wheel without a label may well use a GPU, as PyPI's torch does. A conda build without one,
/// beside builds that have one, does not.
bool loses_gpu(const Candidate& candidate, const LockedPackage* own) {
    const conda::Record* record = candidate.record();
    const Device offered = device_in(record != nullptr ? record->build : candidate.version.local());
    if (own == nullptr) {
        return offered == Device::cpu;
    }
    const Device had = device_in(own->is_conda() ? own->conda()->build : own->version.str());
    return offered < (record != nullptr && own->is_conda() ? had : std::min(had, Device::unnamed));
}

std::optional<Timestamp> upload_time_of(const Candidate& candidate) {
    if (candidate.record() != nullptr) {
        return candidate.record()->upload_time();
    }
    const Distribution* from = candidate.distribution();
    return from != nullptr && from->listed.file != nullptr ? from->listed.file->upload_time
                                                           : std::nullopt;
}

bool is_over_a_year_older(const Candidate& candidate, const LockedPackage& own) {
    const auto offered = upload_time_of(candidate);
    const auto had = own.file() != nullptr ? own.file()->upload_time : std::nullopt;
    return offered && had && had->seconds - offered->seconds > seconds_per_year;
}

/// Other conda packages are left out, because letters mean anything there: `tzdata 2025a`.
bool is_prerelease_of(const Subject& subject, const PackageVersion& release) {
    const auto version = subject.ecosystem == Ecosystem::pypi || subject.name == "python"
                             ? release.pep440()
                             : std::nullopt;
    return version && version->is_prerelease();
}

} // namespace

Subject subject_of(const Candidate& candidate) {
    const CondaBuild* build = candidate.build();
    return build != nullptr && !build->projects.empty()
               ? Subject{Ecosystem::pypi, build->projects.front()}
               : Subject{candidate.package->ecosystem, candidate.package->name};
}

PackageVersion aligned_release(const Candidate& candidate) {
    return candidate.record() != nullptr
               ? subject_of(candidate).release(candidate.record()->version)
               : PackageVersion(candidate.version.without_local());
}

bool is_lesser_kind(const Candidate& offered, const Candidate& had, const TargetFacts& facts) {
    const auto device = [](const Candidate& each) {
        return device_in(each.record() != nullptr ? each.record()->build : each.version.local());
    };
    const auto is_prerelease = [](const Candidate& each) {
        return is_prerelease_of(subject_of(each), aligned_release(each));
    };
    return (offered.is_source() && !had.is_source()) ||
           (is_prerelease(offered) && !is_prerelease(had)) ||
           (has_gpu(facts) && device(offered) < device(had));
}

WishList::WishList(const Alignment& alignment) : alone_(*alignment.alone), group_(alignment.group) {
    for (const LockedPackage& package : alone_.packages) {
        own_.emplace(Subject::of(package), &package);
    }
    for (const Wish& wish : alignment.wishes) {
        wishes_.emplace(wish.subject, &wish);
    }
}

std::string WishList::objection(const Candidate& candidate) const {
    return objection(candidate, subject_of(candidate), aligned_release(candidate));
}

std::string WishList::objection(const Candidate& candidate, const Subject& subject,
                                const PackageVersion& release) const {
    const LockedPackage* own = nullptr;
    for (auto [each, end] = own_.equal_range(subject); each != end; ++each) {
        own = own == nullptr || each->second->name == candidate.package->name ? each->second : own;
    }
    const bool is_own_release =
        own != nullptr && ((candidate.is_direct() && own->url) ||
                           std::is_eq(subject.release(own->version).compare(release)));
    const auto holds_release = [&](const LockedTarget* section) {
        const LockedPackage* held = installer_of(section->packages, subject.name);
        return held != nullptr && std::is_eq(subject.release(held->version).compare(release));
    };
    if (candidate.is_source() &&
        (own == nullptr || !own->is_source() ||
         !(is_own_release || std::ranges::any_of(group_, holds_release)))) {
        return "it would be built from source";
    }
    if (has_gpu(alone_.spec.facts) && loses_gpu(candidate, own)) {
        return "its build would not use the GPU";
    }
    if (is_own_release) {
        return "";
    }
    if (is_prerelease_of(subject, release)) {
        return "it is a pre-release";
    }
    return own != nullptr && is_over_a_year_older(candidate, *own) ? "it is over a year older" : "";
}

void WishList::apply(Package& package) const {
    std::vector<Candidate> kept;
    std::vector<std::optional<std::size_t>> new_positions;
    std::vector<bool> is_wished;
    for (Candidate& candidate : package.candidates) {
        const Subject subject = subject_of(candidate);
        const PackageVersion release = aligned_release(candidate);
        bool is_barred = !objection(candidate, subject, release).empty();
        bool meets_all = true;
        auto [each, end] = wishes_.equal_range(subject);
        for (; each != end && !is_barred && candidate.has_version(); ++each) {
            if (!each->second->allows(release)) {
                meets_all = false;
                is_barred = each->second->is_binding;
            }
        }
        new_positions.push_back(is_barred ? std::nullopt : std::optional(kept.size()));
        if (!is_barred) {
            candidate.position = kept.size();
            is_wished.push_back(meets_all);
        }
        (is_barred ? package.barred : kept).push_back(std::move(candidate));
    }
    package.candidates = std::move(kept);
    Positions ranking;
    for (const std::size_t old : package.ranking) {
        if (const auto position = new_positions[old]) {
            ranking.push_back(*position);
        }
    }
    std::ranges::stable_partition(ranking, [&](std::size_t at) { return is_wished[at]; });
    package.ranking = std::move(ranking);
}

} // namespace lockstep::resolver
