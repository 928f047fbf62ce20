#include "resolver/align/participant.hpp"

#include "resolver/lagging_shards.hpp"
#include "resolver/torch/resolve_target.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {

bool share_a_python(const LockedTarget& one, const LockedTarget& other) {
    return one.spec.python == other.spec.python ||
           (one.python && other.python && one.python->number(0) == other.python->number(0) &&
            one.python->number(1) == other.python->number(1));
}

Participant::Participant(const AlignedTarget& target, std::vector<const LockedTarget*> group,
                         AlignMode mode)
    : target_(target), group_(std::move(group)),
      alone_(std::make_shared<Holdings>(*target.section)) {
    if (is_kept() || target.request->previous == nullptr || mode == AlignMode::converge) {
        return;
    }
    for (const LockedPackage& package : target.request->previous->packages) {
        if (const Subject subject = Subject::of(package); !upgrades(package)) {
            locked_.emplace(subject, subject.release(package.version));
        }
    }
    for (const auto& [subject, entry] : alone_->entries()) {
        if (had_locked(subject, entry.release)) {
            fix(subject, entry.release);
        }
    }
}

bool Participant::had_locked(const Subject& subject, const PackageVersion& release) const {
    const PackageVersion* locked = find_in(locked_, subject);
    return locked != nullptr && std::is_eq(locked->compare(release));
}

bool Participant::upgrades(const LockedPackage& package) const {
    return !is_kept() && (target_.request->upgrades(package.name) ||
                          target_.request->upgrades(Subject::of(package).name));
}

Alignment Participant::alignment_with(std::vector<Wish> wishes) const {
    for (const auto& [subject, release] : fixed_) {
        wishes.push_back({subject, Wish::Relation::same, release, true});
    }
    // Alone, the target may have taken an older Python to spare builds from source.
    const Subject python{Ecosystem::conda, "python"};
    if (const Holdings::Entry* own = alone_->find(python);
        own != nullptr && std::ranges::count(wishes, python, &Wish::subject) == 0) {
        wishes.push_back({python, Wish::Relation::at_most, own->release});
    }
    return {target_.section, group_, std::move(wishes)};
}

std::optional<Solution> Participant::try_solve(const Alignment& alignment,
                                               Reporter& reporter) const {
    std::vector<const LockedTarget*> known{target_.section};
    append_all(known, group_);
    RecordedSources recorded(std::move(known));
    ResolveRequest request = *target_.request;
    request.alignment = alignment;
    request.identify_files = false;
    request.source_reader = &recorded;
    Resolution resolution;
    try {
        resolution = solve_past_lagging_shards(request, *target_.sources, [&](Sources& sources) {
            return resolve_target(request, sources, reporter);
        });
    } catch (const Error& error) {
        throw alignment_failure(error, request.spec);
    }
    auto* solution = std::get_if<Solution>(&resolution);
    return solution != nullptr ? std::optional(std::move(*solution)) : std::nullopt;
}

std::vector<std::vector<std::size_t>> aligned_groups(const std::vector<AlignedTarget>& targets) {
    std::vector<std::vector<std::size_t>> groups;
    for (std::size_t place = 0; place < targets.size(); ++place) {
        const LockedTarget& section = *targets[place].section;
        if (!section.spec.policy.align) {
            continue;
        }
        std::vector<std::size_t> joined{place};
        for (std::vector<std::size_t>& group : groups) {
            if (std::ranges::any_of(group, [&](std::size_t other) {
                    return share_a_python(section, *targets[other].section);
                })) {
                append_all(joined, group);
                group.clear();
            }
        }
        groups.push_back(std::move(joined));
    }
    std::erase_if(groups, [](const auto& group) { return group.size() < 2; });
    for (std::vector<std::size_t>& group : groups) {
        std::ranges::sort(group, {}, [&](std::size_t place) {
            return std::pair(targets[place].request == nullptr, targets[place].section->spec.name);
        });
    }
    return groups;
}

std::vector<Participant> participants_of(const std::vector<std::size_t>& group,
                                         const std::vector<AlignedTarget>& targets,
                                         AlignMode mode) {
    const auto sections = transformed(group, [&](auto place) { return targets[place].section; });
    return transformed(group,
                       [&](auto place) { return Participant(targets[place], sections, mode); });
}

} // namespace lockstep::resolver

namespace lockstep {

Error alignment_failure(const Error& error, const TargetSpec& spec) {
    return error
        .within(fmt::format("cannot bring target `{}` to the other targets' versions", spec.name))
        .with_further_hint(fmt::format("to lock it by itself, write `align = false` under `{}`",
                                       spec.manifest.heading("targets." + spec.name)));
}

} // namespace lockstep
