#include "lockfiles/lock/sides.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/section.hpp"

#include <algorithm>

namespace lockstep {
namespace {

/// The lock's text once for each side.
struct SideTexts {
    std::string ours;
    std::string base;
    std::string theirs;
    bool has_base = true;
};

/// Nothing if the markers are nested or out of order.
std::optional<SideTexts> split_at_markers(std::string_view text) {
    SideTexts sides;
    std::string* only = nullptr; // null for a line that all sides have
    for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with("<<<<<<<") && only == nullptr) {
            only = &sides.ours;
        } else if (line.starts_with("|||||||") && only == &sides.ours) {
            only = &sides.base;
        } else if (line.starts_with("=======") && (only == &sides.ours || only == &sides.base)) {
            sides.has_base = sides.has_base && only == &sides.base;
            only = &sides.theirs;
        } else if (line.starts_with(">>>>>>>") && only == &sides.theirs) {
            only = nullptr;
        } else if (has_conflict_markers(line)) {
            return std::nullopt;
        } else {
            for (std::string* side : {&sides.ours, &sides.base, &sides.theirs}) {
                if (only == nullptr || only == side) {
                    side->append(line).push_back('\n');
                }
            }
        }
    }
    return only == nullptr ? std::optional(std::move(sides)) : std::nullopt;
}

/// The sections whatever their digests, or nothing if they cannot be read.
std::optional<Lock> read_unchecked(const std::string& text) try {
    const TomlValue document = TomlValue::parse(text, "");
    const TomlValue* version = document.find("version");
    const TomlValue* sections = document.find("target");
    if (version == nullptr || version->text != "1" || sections == nullptr) {
        return std::nullopt;
    }
    return Lock{transformed(sections->as_table(), read_section)};
} catch (const Error&) {
    return std::nullopt;
}

/// Git takes two entries of one package for no conflict if the sides put them on different lines.
/// This leaves each half one of them, and gives whether their versions differed.
bool part_twins(LockedTarget& half, LockedTarget* other_half) {
    bool have_differed = false;
    auto& packages = half.packages;
    for (std::size_t i = 1; i < packages.size();) {
        const LockedPackage second = packages[i];
        const auto is_twin = [&](const LockedPackage& each) {
            return each.name == second.name && each.is_conda() == second.is_conda();
        };
        if (!is_twin(packages[i - 1])) {
            ++i;
            continue;
        }
        packages.erase(packages.begin() + static_cast<std::ptrdiff_t>(i));
        if (packages[i - 1].version == second.version) {
            continue;
        }
        have_differed = true;
        if (other_half != nullptr) {
            std::erase_if(other_half->packages, is_twin);
            const auto place = std::ranges::lower_bound(other_half->packages, second.name, {},
                                                        &LockedPackage::name);
            other_half->packages.insert(place, second);
        }
    }
    return have_differed;
}

bool part_twins(Lock& half, Lock& other_half) {
    bool have_differed = false;
    for (LockedTarget& section : half.targets) {
        LockedTarget* other = first_where(other_half.targets, [&](const LockedTarget& each) {
            return each.spec.name == section.spec.name;
        });
        have_differed = part_twins(section, other) || have_differed;
    }
    return have_differed;
}

} // namespace

bool has_conflict_markers(std::string_view text) {
    return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
        return starts_with_any(line, {"<<<<<<<", "|||||||", "=======", ">>>>>>>"});
    });
}

std::optional<MergeSides> sides_between_markers(std::string_view text) {
    const auto texts = has_conflict_markers(text) ? split_at_markers(text) : std::nullopt;
    auto ours = texts ? read_unchecked(texts->ours) : std::nullopt;
    auto theirs = texts ? read_unchecked(texts->theirs) : std::nullopt;
    if (!texts || !ours || !theirs) {
        return std::nullopt;
    }
    const bool had_twins = part_twins(*ours, *theirs);
    const bool has_base = !part_twins(*theirs, *ours) && !had_twins && texts->has_base;
    return MergeSides{has_base ? read_unchecked(texts->base) : std::nullopt, std::move(*ours),
                      std::move(*theirs), false};
}

std::vector<std::string> digests_in(std::string_view text) {
    std::vector<std::string> digests;
    for (const std::string_view line : split(text, '\n')) {
        if (const auto parts = split(line, '"'); parts.size() == 3 && parts[0] == "digest = ") {
            digests.emplace_back(parts[1]);
        }
    }
    return digests;
}

} // namespace lockstep
