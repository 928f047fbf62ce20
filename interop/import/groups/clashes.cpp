#include "interop/import/groups/clashes.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>

namespace lockstep::interop {
namespace {

/// Two ranges that share a version share one of their bounds, or one just above a bound.
template <typename Version, typename Range>
bool ranges_overlap(const Range& one, const Range& other) {
    std::string bounds = "0 " + one.str() + " " + other.str();
    std::ranges::replace_if(
        bounds, [](char c) { return std::string_view("<>=~,|()*").find(c) != std::string::npos; },
        ' ');
    for (const std::string_view word : split_words(bounds)) {
        const std::string bound(word.substr(0, word.find_last_not_of('.') + 1));
        const std::string release = bound.substr(0, bound.find_first_not_of("0123456789."));
        for (const std::string& text : {bound, release + ".0.0.0.1", release + ".99999"}) {
            const auto version = Version::try_parse(text);
            if (version && one.contains(*version) && other.contains(*version)) {
                return true;
            }
        }
    }
    return false;
}

bool may_hold_together(const pypi::Marker& one, const pypi::Marker& other,
                       const TargetSpec& target) {
    const pypi::Marker both = pypi::Marker::both(one, other);
    return both.empty() ||
           std::ranges::any_of(pythons_within(target.python), [&](const pypi::Version& python) {
               return both.holds_in_lock(marker_environment(target.facts, python));
           });
}

/// An address of `other` alone counts too, since it would replace the package that `one` gets.
bool requests_clash(const pypi::Requirement& one, const pypi::Requirement& other,
                    const TargetSpec& target) {
    return ((!other.url.empty() && one.url != other.url) ||
            !ranges_overlap<pypi::Version>(one.specifiers, other.specifiers)) &&
           may_hold_together(one.marker, other.marker, target);
}

bool requests_clash(const conda::MatchSpec& one, const conda::MatchSpec& other,
                    const TargetSpec& /*target*/) {
    const auto differ = [](const std::string& a, const std::string& b) {
        return !a.empty() && !b.empty() && a != b;
    };
    return differ(one.build, other.build) || differ(one.channel, other.channel) ||
           differ(one.url, other.url) ||
           !ranges_overlap<conda::Version>(one.version, other.version);
}

template <typename Request>
void add_disputed_requests(std::vector<std::string>& names, const std::vector<Request>& ones,
                           const std::vector<Request>& others, const TargetSpec& target) {
    for (const Request& one : ones) {
        for (const Request& other : others) {
            if (one.name == other.name && requests_clash(one, other, target)) {
                names.push_back(one.name);
            }
        }
    }
}

void add_disputed_indexes(std::vector<std::string>& names, const ImportedSettings& one,
                          const ImportedSettings& other) {
    for (const auto& [name, index] : one.package_index) {
        const std::string* theirs = find_in(other.package_index, name);
        if (theirs != nullptr
                ? *theirs != index
                : std::ranges::count(other.pypi, name, &pypi::Requirement::name) > 0) {
            names.push_back(name);
        }
    }
}

/// Those with an address only tie a package to where the file has it.
std::vector<std::string> limits_in(const ImportedSettings& settings) {
    std::vector<std::string> texts;
    for (const auto* list : {&settings.constraints, &settings.overrides}) {
        for (const pypi::Requirement& limit : *list) {
            if (limit.url.empty()) {
                texts.push_back(limit.str());
            }
        }
    }
    return sort_unique(std::move(texts));
}

} // namespace

bool narrows(const Pin& pin, const Pin& other) {
    return pin.version == other.version && (other.build.empty() || pin.build == other.build) &&
           std::ranges::includes(other.hashes, pin.hashes);
}

std::string disputed_package(const ImportedSettings& one, const ImportedSettings& other,
                             const TargetSpec& target) {
    std::vector<std::string> names;
    add_disputed_requests(names, one.pypi, other.pypi, target);
    std::erase_if(names, [&](const std::string& name) {
        return std::ranges::count(one.overrides, name, &pypi::Requirement::name) > 0;
    });
    add_disputed_requests(names, one.conda, other.conda, target);
    add_disputed_indexes(names, one, other);
    add_disputed_indexes(names, other, one);
    for (const auto pins : {&ImportedSettings::pypi_pins, &ImportedSettings::conda_pins}) {
        for (const auto& [name, pin] : other.*pins) {
            const Pin* first = find_in(one.*pins, name);
            if (first != nullptr && !narrows(pin, *first) && !narrows(*first, pin)) {
                names.push_back(name);
            }
        }
    }
    if (!one.torch_backend.empty() && !other.torch_backend.empty() &&
        one.torch_backend != other.torch_backend) {
        names.emplace_back("torch");
    }
    return names.empty() ? "" : "`" + names.front() + "`";
}

std::string changed_setting(const ImportedSettings& present, const ImportedSettings& part,
                            const TargetSpec& target) {
    const auto adds_to = [](const auto& ours, const auto& theirs) {
        return std::ranges::any_of(theirs, [&](const auto& one) { return !contains(ours, one); });
    };
    const std::string python = python_after_import(target.python, present.python);
    const std::vector<std::string> none;
    for (const auto& [words, changes] : std::initializer_list<std::pair<const char*, bool>>{
             {"`python`",
              part.python != present.python && python_after_import(python, part.python) != python},
             {"`indexes`", adds_to(present.indexes.value_or(target.sources.indexes),
                                   part.indexes.value_or(none)) ||
                               adds_to(present.extra_indexes, part.extra_indexes)},
             {"`channels`", adds_to(present.channels.value_or(target.sources.channels),
                                    part.channels.value_or(none))},
             {"`find-links`", adds_to(present.find_links, part.find_links)},
             {"`only-binary`", adds_to(present.only_binary, part.only_binary)},
             {"`variables`", adds_to(present.variables, part.variables)},
             {"`constraints` or `overrides`", adds_to(limits_in(present), limits_in(part))},
             {"`prerelease`", part.prerelease && part.prerelease != present.prerelease},
             {"`index-strategy`",
              part.index_strategy && part.index_strategy != present.index_strategy}}) {
        if (changes) {
            return words;
        }
    }
    return "";
}

std::string held_back_package(const ImportedSettings& settings) {
    for (const pypi::Requirement& request : settings.pypi) {
        if (!request.specifiers.contains(pypi::Version::parse("99999"))) {
            return "`" + request.name + "`";
        }
    }
    for (const conda::MatchSpec& request : settings.conda) {
        if (!request.version.contains(conda::Version::parse("99999")) || !request.build.empty()) {
            return "`" + request.name + "`";
        }
    }
    return "";
}

} // namespace lockstep::interop
