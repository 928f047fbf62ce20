#include "base/secrets.hpp"
#include "base/text.hpp"
#include "interop/import/environment_file.hpp"
#include "interop/import/requirements.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"
#include "lockfiles/spec/variable_template.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

using EntryKind = EnvironmentEntry::Kind;

bool is_selected(const EnvironmentEntry& entry, const TargetSpec& target) {
    return std::all_of(entry.selectors.begin(), entry.selectors.end(),
                       [&](const Selector& one) { return one.selects(target.facts.platform); });
}

std::optional<Platform> known_platform(const std::string& name) {
    try {
        return parse_platform(name);
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// The `python` setting for conda's condition, or "" if only a conda request can say it.
std::string python_setting_of(const conda::VersionSpec& version) {
    const std::string text = version.str();
    const bool is_exact = text.starts_with("==") && text.find(',') == text.npos;
    const bool is_short = std::count(text.begin(), text.end(), '.') == 1;
    try {
        return parse_python_setting(is_exact ? text.substr(2) + (is_short ? ".0" : "") : text);
    } catch (const Error&) {
        return "";
    }
}

void leave_defaults(SpecReading& reading, const SpecPlace& place, const std::string& what) {
    reading.leave(place, what,
                  "lockstep has no address for Anaconda's `defaults`, so conda-forge stands in",
                  "to use it, add its address to `channels`");
}

void add_conda_request(SpecReading& reading, ImportedSettings& into, const std::string& text,
                       const SpecPlace& place) {
    auto request = place.parsed([&] { return conda::MatchSpec::parse(trim(text)); });
    if (to_lower(request.channel) == "defaults") {
        leave_defaults(reading, place, "defaults::");
        request.channel.clear();
    } else if (!request.channel.empty()) {
        request.channel = parse_source(request.channel);
    }
    if (request.name == "python") {
        const std::string setting = python_setting_of(request.version);
        const bool says_all = (!setting.empty() || request.version.is_any()) &&
                              request.str() == conda::MatchSpec{"python", request.version}.str();
        const bool is_second = !into.python.empty();
        into.python = is_second ? into.python : setting;
        if (says_all && !is_second) {
            return;
        }
        into.python = into.python.empty() && !request.version.is_any() ? "*" : into.python;
    }
    into.conda.push_back(std::move(request));
}

void read_channels(SpecReading& reading, ImportedSettings& into,
                   const std::vector<const EnvironmentEntry*>& entries) {
    std::vector<std::string> channels;
    for (const EnvironmentEntry* entry : entries) {
        const std::string name = entry->place.parsed([&] { return parse_source(entry->text); });
        if (to_lower(name) == "defaults") {
            leave_defaults(reading, entry->place, "defaults");
        } else if (to_lower(name) != "nodefaults") {
            add_once(channels, name);
        }
    }
    if (std::any_of(entries.begin(), entries.end(),
                    [](const auto* entry) { return to_lower(entry->text) == "defaults"; })) {
        add_once(channels, "conda-forge");
        if (std::any_of(into.conda.begin(), into.conda.end(), [](const auto& request) {
                return !request.build.empty() && request.build.find('*') == std::string::npos;
            })) {
            reading.note({reading.file, 0},
                         "conda-forge lacks any build here that came from `defaults`",
                         "if locking fails, import what `conda env export --from-history` prints");
        }
    }
    if (!channels.empty()) {
        into.channels = std::move(channels);
    }
}

/// Without a target, the entries that have no selector. With one, those that select it, and the
/// whole list of channels if any of them has a selector.
void read_entries(SpecReading& reading, const std::vector<EnvironmentEntry>& entries,
                  const TargetSpec* target) {
    auto& into = target == nullptr ? reading.result.shared : reading.result.targets[target->name];
    RequirementsReader pip(reading, target, reading.folder_of(reading.file));
    std::vector<const EnvironmentEntry*> channels;
    bool has_own_channel = false;
    for (const EnvironmentEntry& entry : entries) {
        const bool applies =
            target == nullptr ? entry.selectors.empty() : is_selected(entry, *target);
        const bool is_own = applies && (target == nullptr || !entry.selectors.empty());
        if (entry.kind == EntryKind::channel && applies) {
            channels.push_back(&entry);
            has_own_channel |= is_own;
        } else if (entry.kind == EntryKind::conda && is_own) {
            add_conda_request(reading, into, entry.text, entry.place);
        } else if (entry.kind == EntryKind::variable && is_own) {
            into.variables[entry.place.parsed([&] { return parse_variable_name(entry.text); })] =
                imported_variable_text(entry.text, entry.value);
        } else if (entry.kind == EntryKind::pip && is_own) {
            for (const RequirementLine& line : requirement_lines(entry.text)) {
                pip.read_line(line.text, entry.place);
            }
        }
    }
    pip.finish();
    if (has_own_channel) {
        read_channels(reading, into, channels);
    }
}

void remark_on_entry(SpecReading& reading, const EnvironmentEntry& entry) {
    const auto any_target = [&](const auto& test) {
        return std::any_of(reading.scope.targets.begin(), reading.scope.targets.end(), test);
    };
    const char* hint = "add such a target to lockstep.toml, and import again";
    if (!entry.odd_selector.empty()) {
        reading.note(entry.place, fmt::format("`{}` names no platforms, so it is read as a comment",
                                              entry.odd_selector));
    }
    if (entry.kind == EntryKind::unknown_key) {
        reading.leave(entry.place, entry.text, "lockstep has no such setting");
        reading.result.remarks.back().text = is_secret_name(entry.text) ? "" : entry.value;
    } else if (entry.kind == EntryKind::platform) {
        const auto platform = known_platform(entry.text);
        if (!any_target([&](const TargetSpec& one) { return one.facts.platform == platform; })) {
            reading.leave(entry.place, to_lower(entry.text),
                          platform ? "no target has that platform"
                                   : "lockstep has no such platform",
                          platform ? hint : "");
        }
    } else if (!any_target([&](const TargetSpec& one) { return is_selected(entry, one); })) {
        std::vector<std::string> conditions;
        for (const Selector& selector : entry.selectors) {
            add_once(conditions, "`" + selector.str() + "`");
        }
        reading.leave(entry.place, entry.text, "no target is " + list_in_words(conditions), hint);
        reading.result.remarks.back().text = is_secret_name(entry.text) ? "" : entry.value;
    }
}

/// A target's request replaces the shared ones of its name, so those are repeated beside it.
template <typename Request>
void repeat_namesakes(const std::vector<Request>& shared, std::vector<Request>& own) {
    std::set<std::string> names;
    for (const Request& request : own) {
        names.insert(request.name);
    }
    std::copy_if(shared.begin(), shared.end(), std::back_inserter(own),
                 [&](const Request& request) { return names.contains(request.name); });
}

} // namespace

std::vector<Platform> environment_platforms(std::string_view text, const std::string& file) {
    std::vector<Platform> platforms;
    for (const EnvironmentEntry& entry : parse_environment_file(text, file)) {
        if (entry.kind == EntryKind::platform) {
            if (const auto platform = known_platform(entry.text)) {
                platforms.push_back(*platform);
            }
        }
    }
    return platforms;
}

void read_environment(SpecReading& reading, std::string_view text) {
    const std::vector<EnvironmentEntry> entries = parse_environment_file(text, reading.file);
    read_entries(reading, entries, nullptr);
    for (const TargetSpec& target : reading.scope.targets) {
        read_entries(reading, entries, &target);
    }
    for (const EnvironmentEntry& entry : entries) {
        remark_on_entry(reading, entry);
    }
    for (auto& own : reading.result.targets) {
        repeat_namesakes(reading.result.shared.pypi, own.second.pypi);
        repeat_namesakes(reading.result.shared.conda, own.second.conda);
    }
}

void read_conda_list(SpecReading& reading, std::string_view text) {
    RequirementsReader pip(reading, nullptr, reading.folder_of(reading.file));
    for (const RequirementLine& line : requirement_lines(text)) {
        const SpecPlace place{reading.file, line.number};
        const auto fields = split(line.text, '=');
        if (fields.size() == 3 && to_lower(fields[2]) == "pypi_0") {
            pip.read_line(fmt::format("{}=={}", fields[0], fields[1]), place);
        } else {
            add_conda_request(reading, reading.result.shared, line.text, place);
        }
    }
    pip.finish();
}

} // namespace lockstep::interop
