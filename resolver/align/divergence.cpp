#include "resolver/align/divergence.hpp"

#include <algorithm>
#include <deque>
#include <fmt/format.h>
#include <span>

namespace lockstep::resolver {
namespace {

std::string local_part_of(const LockedPackage& package) {
    return package.is_conda() ? "" : package.version.pep440().value_or(pypi::Version()).local();
}

/// Whether the need comes of an extra that the other target's copy of its package is without.
bool is_for_other_extra(const Holdings::Need& need, const LockedPackage& twin) {
    return need.ecosystem == Ecosystem::pypi &&
           !std::ranges::includes(twin.extras, need.from->extras) &&
           std::ranges::any_of(
               pypi::Requirement::parse(need.text, pypi::Strictness::lenient).marker.extras(),
               [&](const std::string& extra) { return !contains(twin.extras, extra); });
}

/// A setting of `own` alone that keeps it from the other target's package, or "".
std::string own_setting(const TargetSpec& own, const LockedPackage& held, const TargetSpec& other,
                        const LockedPackage& offered) {
    const auto pin_of = [&](const TargetSpec& spec) {
        const Pin* pin =
            held.is_conda() ? find_in(spec.policy.conda_pins, held.name.str()) : nullptr;
        return pin == nullptr && held.project() != nullptr
                   ? find_in(spec.policy.pypi_pins, held.project()->str())
                   : pin;
    };
    if (pin_of(own) != nullptr && (pin_of(other) == nullptr || *pin_of(own) != *pin_of(other))) {
        return fmt::format("pins `{}`", held.name);
    }
    // A bare minor version admits every Python of a target that is aligned with this one.
    if (held.name == "python" && own.python != other.python &&
        (std::ranges::count(own.python, '.') > 1 || own.python.find_first_of("<!~") == 0 ||
         own.python.find(',') != std::string::npos)) {
        return fmt::format("asks for Python `{}`", own.python);
    }
    const auto& cutoff = own.policy.exclude_newer;
    const LockedFile* file = offered.file();
    const bool is_too_new = cutoff && cutoff != other.policy.exclude_newer && file != nullptr &&
                            file->upload_time > cutoff;
    return is_too_new ? "has its own `exclude-newer`" : "";
}

} // namespace

Divergence::Divergence(const Holdings& first, const Holdings& second) : sides_{&first, &second} {
    for (const auto& [subject, entry] : first.entries()) {
        if (const auto* other = second.find(subject);
            other != nullptr && std::is_neq(entry.release.compare(other->release))) {
            examine(0, subject);
            examine(1, subject);
        }
    }
}

void Divergence::examine(std::size_t side, const Subject& subject) {
    const Holdings::Entry& held = *sides_[side]->find(subject);
    const Holdings::Entry& offered = *sides_[1 - side]->find(subject);
    Roots binding;
    for (const Holdings::Need& need : held.needs) {
        if (!need.admits(offered)) {
            trace(side, need, binding);
        }
    }
    if (binding.request.empty()) {
        binding.request = own_setting(sides_[side]->section().spec, *held.package,
                                      sides_[1 - side]->section().spec, *offered.package);
    }
    for (const Subject& other : binding.differing) {
        if (knot_of(other) != knot_of(subject)) {
            ties_.emplace(knot_of(other), knot_of(subject));
        }
    }
    if (!binding.request.empty()) {
        restrictions_[side].emplace_back(subject, binding.request);
    }
    if (!binding.variant.empty()) {
        variants_.emplace_back(subject, binding.variant);
    }
    if (std::is_gt(held.release.compare(offered.release))) {
        ahead_[side].push_back(subject);
    }
}

void Divergence::trace(std::size_t side, const Holdings::Need& need, Roots& roots) const {
    const Holdings& other = *sides_[1 - side];
    if (need.from == nullptr) {
        if (roots.request.empty() && !other.states(need.text)) {
            roots.request = fmt::format("asks for `{}`", need.text);
        }
        return;
    }
    const Subject subject = Subject::of(*need.from);
    const Holdings::Entry* parent = sides_[side]->find(subject);
    const Holdings::Entry* twin = other.find(subject);
    if (parent == nullptr) {
        return;
    }
    if (twin != nullptr && std::is_neq(parent->release.compare(twin->release))) {
        roots.differing.push_back(subject);
    } else if (twin != nullptr && local_part_of(*need.from) != local_part_of(*twin->package)) {
        roots.variant = subject.name;
    }
    if ((twin == nullptr || is_for_other_extra(need, *twin->package)) &&
        roots.seen.insert(subject).second) {
        for (const Holdings::Need& reason : parent->needs) {
            if (reason.installs) {
                trace(side, reason, roots);
            }
        }
    }
}

Subject Divergence::knot_of(const Subject& subject) const {
    const Subject* next = find_in(ties_, subject);
    return next != nullptr ? knot_of(*next) : subject;
}

std::string Divergence::found_for(const Findings& findings, const Subject& subject) const {
    const auto* found = first_where(findings, [&](auto& each) { return each.first == subject; });
    if (found == nullptr) {
        found = first_where(findings,
                            [&](auto& each) { return knot_of(each.first) == knot_of(subject); });
    }
    return found != nullptr ? found->second : "";
}

std::string Divergence::own_doing(const Holdings& side, const Subject& subject) const {
    const std::size_t place = &side == sides_[0] ? 0 : 1;
    std::string doing = found_for(restrictions_[place], subject);
    // What a request leads to is decided early, and may get a newer release at the cost of its
    // knot. But the other side's restriction accounts for a knot by itself.
    const auto is_in_knot = [&](const Subject& each) { return knot_of(each) == knot_of(subject); };
    if (doing.empty() && found_for(restrictions_[1 - place], subject).empty() &&
        std::ranges::any_of(ahead_[1 - place], is_in_knot)) {
        for (const Subject& newer : ahead_[place]) {
            if (doing.empty() && is_in_knot(newer)) {
                doing = request_reaching(place, newer);
            }
        }
    }
    return doing;
}

/// A request of this side alone that needs the subject, directly or not, or "".
std::string Divergence::request_reaching(std::size_t side, const Subject& subject) const {
    Roots roots{.seen = {subject}};
    for (std::deque waiting{subject}; !waiting.empty(); waiting.pop_front()) {
        const Holdings::Entry* entry = sides_[side]->find(waiting.front());
        for (const auto& need :
             entry != nullptr ? std::span(entry->needs) : std::span<const Holdings::Need>()) {
            if (need.installs && need.from == nullptr) {
                trace(side, need, roots);
            } else if (need.installs && roots.seen.insert(Subject::of(*need.from)).second) {
                waiting.push_back(Subject::of(*need.from));
            }
        }
    }
    return roots.request;
}

std::string Divergence::variant_behind(const Subject& subject) const {
    return found_for(variants_, subject);
}

std::vector<Subject> Lineup::differing() const {
    struct Tally {
        const PackageVersion* release = nullptr;
        std::size_t depth = 0;
        bool differs = false;
    };
    std::map<Subject, Tally> tallies;
    for (const Holdings* target : targets_) {
        for (const auto& [subject, entry] : target->entries()) {
            Tally& tally =
                tallies.try_emplace(subject, Tally{&entry.release, entry.depth}).first->second;
            tally.depth = std::min(tally.depth, entry.depth);
            tally.differs = tally.differs || std::is_neq(tally.release->compare(entry.release));
        }
    }
    std::vector<Subject> found;
    for (const auto& [subject, tally] : tallies) {
        if (tally.differs) {
            found.push_back(subject);
        }
    }
    std::ranges::stable_sort(found, {}, [&](const Subject& each) { return tallies[each].depth; });
    return found;
}

bool Lineup::is_major(const Subject& subject) const {
    return std::ranges::any_of(holders(subject), [&](std::size_t each) {
        return targets_[each]->find(subject)->is_major;
    });
}

std::vector<std::size_t> Lineup::holders(const Subject& subject) const {
    std::vector<std::size_t> found;
    for (std::size_t target = 0; target < targets_.size(); ++target) {
        if (targets_[target]->find(subject) != nullptr) {
            found.push_back(target);
        }
    }
    return found;
}

const Divergence& Lineup::between(std::size_t one, std::size_t other) const {
    const auto [low, high] = std::minmax(one, other);
    return pairs_.try_emplace({low, high}, *targets_[low], *targets_[high]).first->second;
}

} // namespace lockstep::resolver
