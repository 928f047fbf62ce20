#include "base/document/toml_text.hpp"
#include "base/document/yaml.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/defaults_channel.hpp"
#include "interop/import/specs/requirements.hpp"
#include "interop/import/specs/selectors.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"
#include "lockfiles/spec/variable_template.hpp"
#include "packages/conda/project_names.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

/// One value of an environment file.
struct EnvironmentEntry {
    enum class Kind { channel, conda, pip, variable, platform, unknown_key, empty_pip };

    Kind kind = Kind::conda;
    std::string text; ///< for a variable, its name
    Place place;
    std::vector<Selector> selectors{}; ///< all must hold
    std::string value{};               ///< a variable's, or an unknown key's
    std::string odd_selector{};        ///< a comment that only looks like a selector
};

using EntryKind = EnvironmentEntry::Kind;

/// Lists the entries of an environment.yml, in order. Throws Error with the file and the line.
class EnvironmentParser {
public:
    EnvironmentParser(std::string_view text, const std::string& file)
        : text_(replace_all(text, "\u00a0", " ")), lines_(split(text_, '\n')), file_(file) {}

    std::vector<EnvironmentEntry> parse() {
        const TomlValue document = parse_yaml(text_, file_);
        bool is_environment = false;
        for (const TomlValue& section : document.items) {
            const std::string key = to_lower(section.key);
            is_environment |= key == "dependencies" || key == "channels" || key == "variables";
            read_section(key, section);
        }
        if (!is_environment) {
            throw input_error(
                Place{file_, 1}, "this YAML file is not a conda environment",
                {"it has no `dependencies`"},
                "list the packages below a line `dependencies:`, each as `  - numpy`");
        }
        return std::move(entries_);
    }

private:
    /// An entry at a node, with the selector of its line besides those of `outer`.
    EnvironmentEntry entry_at(const TomlValue& node, const EnvironmentEntry& outer) const {
        EnvironmentEntry entry{outer.kind, node.text, {file_, node.begin.line}, outer.selectors};
        const std::size_t row = entry.place.line - 1;
        const std::string_view line = row < lines_.size() ? lines_[row] : "";
        const std::size_t start = std::min(line.find(" #"), line.find("\t#"));
        for (const auto comment : split(start == line.npos ? "" : line.substr(start), '#')) {
            const std::string_view words = trim(comment);
            const std::size_t open = words.starts_with('[') ? 0 : words.rfind('[');
            const std::size_t close = words.find(']', open);
            if (close == words.npos) {
                continue;
            }
            if (auto selector = Selector::parse(words.substr(open + 1, close - open - 1))) {
                entry.selectors.push_back(std::move(*selector));
            } else if (open == 0) {
                entry.odd_selector = words.substr(0, close + 1);
            }
        }
        return entry;
    }

    void read_section(const std::string& key, const TomlValue& section) {
        if (key == "dependencies" || key == "channels" || key == "platforms") {
            const EntryKind kind = key == "channels"    ? EntryKind::channel
                                   : key == "platforms" ? EntryKind::platform
                                                        : EntryKind::conda;
            read_list(section, entry_at(section, {.kind = kind}));
        } else if (key == "variables") {
            const EnvironmentEntry outer = entry_at(section, {.kind = EntryKind::variable});
            for (const TomlValue& variable : section.as_table()) {
                EnvironmentEntry& entry = entries_.emplace_back(entry_at(variable, outer));
                entry.text = variable.key;
                entry.value = variable == TomlValue{} ? "" : variable.as_text();
            }
        } else if (key != "name" && key != "prefix") {
            entries_.push_back({.kind = EntryKind::unknown_key,
                                .text = key,
                                .place = {file_, section.begin.line},
                                .value = toml_inline(section)});
        }
    }

    void read_list(const TomlValue& node, const EnvironmentEntry& outer) {
        if (!node.is_array() && !node.is_table()) {
            // YAML joins an item with the lines below it that are indented further.
            if (const std::size_t dash = node.text.find(" - "); dash != std::string::npos) {
                const std::string first = node.text.substr(0, dash);
                throw node.error("the lines below `" + first + "` are indented as a part of it", {},
                                 first == "pip" ? "write `- pip:`, with the colon"
                                                : "start every `-` of a list in the same column");
            }
            entries_.push_back(entry_at(node, outer));
        }
        for (const TomlValue& item : node.items) {
            const TomlValue* pip = node.is_array() ? item.find("pip") : nullptr;
            if (pip != nullptr && *pip == TomlValue{} && &item != &node.items.back()) {
                entries_.push_back({.kind = EntryKind::empty_pip, .place = pip->place()});
            }
            read_list(item, node.is_table() ? subsection(item, outer) : outer);
        }
    }

    /// What `pip:` or `sel(linux):` says of the entries below it.
    EnvironmentEntry subsection(const TomlValue& member, const EnvironmentEntry& outer) const {
        EnvironmentEntry inner = entry_at(member, outer);
        const std::string key = to_lower(member.key);
        if (key == "pip" && outer.kind == EntryKind::conda) {
            inner.kind = EntryKind::pip;
        } else if (!key.starts_with("sel(")) {
            throw member.error("`" + member.key + ":` cannot stand in this list", {},
                               "write a package without a colon, as in `- numpy=2.1`");
        } else if (auto selector = Selector::parse(key.substr(3))) {
            inner.selectors.push_back(std::move(*selector));
        } else {
            throw member.error("unknown selector `" + member.key + "`", {},
                               "write `linux`, `osx`, `unix` or `win` in it");
        }
        return inner;
    }

    std::string text_;
    std::vector<std::string_view> lines_;
    const std::string& file_;
    std::vector<EnvironmentEntry> entries_;
};

bool is_selected(const EnvironmentEntry& entry, const TargetSpec& target) {
    return std::ranges::all_of(
        entry.selectors, [&](const Selector& one) { return one.selects(target.facts.platform); });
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
    const bool is_short = std::ranges::count(text, '.') == 1;
    try {
        return parse_python_setting(is_exact ? text.substr(2) + (is_short ? ".0" : "") : text);
    } catch (const Error&) {
        return "";
    }
}

/// The name that a manifest has for a channel.
std::string place_channel(SpecReading& reading, const std::string& written, const Place& place) {
    std::string name =
        is_defaults(written) ? "defaults" : parsed_at(place, [&] { return parse_source(written); });
    reading.result.places.emplace(name + "::", place);
    return name;
}

bool is_package(const EnvironmentEntry& entry) {
    return entry.kind == EntryKind::conda || entry.kind == EntryKind::pip;
}

/// Unless a file lists `nodefaults`, conda also searches the channels that the user has configured.
/// Many files rely on those for Python itself.
void read_channels(SpecReading& reading, ImportedSettings& into,
                   const std::vector<const EnvironmentEntry*>& entries, bool has_packages) {
    std::vector<std::string> channels;
    bool is_complete = !has_packages;
    for (const EnvironmentEntry* entry : entries) {
        const std::string name = place_channel(reading, entry->text, entry->place);
        const bool is_switch = to_lower(name) == "nodefaults";
        is_complete |= is_switch || name == "defaults" || name == "conda-forge" ||
                       without_final_slashes(name).ends_with("/conda-forge");
        if (!is_switch) {
            add_once(channels, name);
        }
    }
    if (!is_complete) {
        channels.emplace_back("conda-forge");
        reading.note(entries.back()->place,
                     "conda-forge follows these channels, as conda's default ones would",
                     "`nodefaults` in the list prevents that");
    }
    if (!channels.empty()) {
        into.channels = std::move(channels);
    }
}

/// Reads, without a target, the entries that have no selector. With one, those that select it, and
/// the whole list of channels if any of them has a selector.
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
            into.variables[parsed_at(entry.place, [&] {
                return parse_variable_name(entry.text);
            })] = imported_variable_text(entry.text, entry.value);
        } else if (entry.kind == EntryKind::pip && is_own) {
            for (const RequirementLine& line : requirement_lines(entry.text)) {
                pip.read_line(line.text, entry.place);
            }
        }
    }
    pip.finish();
    if (has_own_channel) {
        read_channels(reading, into, channels, std::ranges::any_of(entries, is_package));
    }
}

/// How to mend an unknown key that is meant to change what is installed. "" for any other.
std::string remedy_for_key(const std::string& key) {
    if (key == "pip") {
        return "write it as `- pip:`, in the list of `dependencies`";
    }
    if (key == "pip-repositories") {
        return "write each as `- --extra-index-url URL` in the `pip:` list";
    }
    const auto meant = nearest(key, {"dependencies", "channels", "variables"});
    return meant ? "did you mean `" + *meant + "`?" : "";
}

void remark_on_entry(SpecReading& reading, const EnvironmentEntry& entry) {
    const auto any_target = [&](const auto& test) {
        return std::ranges::any_of(reading.scope.targets, test);
    };
    const std::string hint =
        fmt::format("add such a target to {}, and import again", reading.scope.manifest().name);
    const std::string value = is_secret_name(entry.text) ? "" : entry.value;
    if (!entry.odd_selector.empty()) {
        reading.note(entry.place, fmt::format("`{}` names no platforms, so it is read as a comment",
                                              entry.odd_selector));
    }
    const auto pass_over = [&](const std::string& what, const std::string& reason,
                               const std::string& remedy) {
        reading.warn(entry.place, fmt::format("`{}` is passed over: {}", what, reason), remedy,
                     value);
    };
    if (entry.kind == EntryKind::empty_pip) {
        reading.leave(entry.place,
                      "pip:", "its list is empty, so the packages below it would come from conda",
                      "indent them by two more spaces, or delete this line");
    } else if (entry.kind == EntryKind::unknown_key) {
        if (const std::string remedy = remedy_for_key(entry.text); remedy.empty()) {
            pass_over(entry.text, "conda ignores it too", "");
        } else {
            reading.leave(entry.place, entry.text, "conda has no such key at the top of a file",
                          remedy, value);
        }
    } else if (entry.kind == EntryKind::platform) {
        const auto platform = known_platform(entry.text);
        if (!any_target([&](const TargetSpec& one) { return one.facts.platform == platform; })) {
            pass_over(to_lower(entry.text),
                      platform ? "no target has that platform" : "lockstep has no such platform",
                      platform ? hint : "");
        }
    } else if (!any_target([&](const TargetSpec& one) { return is_selected(entry, one); })) {
        std::vector<std::string> conditions;
        for (const Selector& selector : entry.selectors) {
            add_once(conditions, "`" + selector.text + "`");
        }
        pass_over(entry.text, "no target is " + list_in_words(conditions), hint);
    }
}

/// Whether pip would find conda's package unfit for its own request, and so install another.
bool replaces_conda_package(const pypi::Requirement& wanted, const conda::MatchSpec& present) {
    const std::string listed = conda::ProjectNames().listed_project(present.name);
    if (wanted.name != (listed.empty() ? pypi::normalize_name(present.name) : listed) ||
        !wanted.marker.empty()) {
        return false;
    }
    const std::string text = present.version.str();
    if (wanted.specifiers.is_pin()) {
        const pypi::Version& pinned = wanted.specifiers.clauses().front().version;
        const auto version = conda::Version::try_parse(pinned.str());
        return !pinned.local().empty() || (version && !present.version.contains(*version));
    }
    // In conda, `=1.2.3` is also `1.2.3.*`, but a version of three numbers seldom has more.
    const auto version =
        pypi::Version::try_parse(replace_all(replace_all(text, "==", ""), ".*", ""));
    const bool is_exact = version && (text.starts_with("==") || version->release_size() > 2);
    return !wanted.url.empty() || (is_exact && !wanted.specifiers.contains(*version));
}

/// conda runs pip last, so pip's request wins. In one solve the two would only conflict.
void yield_to_pip(SpecReading& reading, ImportedSettings& settings) {
    std::vector<conda::MatchSpec> kept;
    for (const conda::MatchSpec& present : settings.conda) {
        const auto* wanted = first_where(
            settings.pypi, [&](const auto& one) { return replaces_conda_package(one, present); });
        if (wanted == nullptr) {
            kept.push_back(present);
        } else {
            reading.warn(reading.result.place_of(present.name, reading.file),
                         fmt::format("`{}` gives way to pip's `{}`, as it does in conda",
                                     present.str(), wanted->str()));
        }
    }
    settings.conda = std::move(kept);
}

/// A target's request replaces the shared ones of its name, so those are repeated beside it.
template <typename Request>
void repeat_namesakes(const std::vector<Request>& shared, std::vector<Request>& own) {
    const auto names = transformed(own, &Request::name);
    std::ranges::copy_if(shared, std::back_inserter(own),
                         [&](const Request& request) { return contains(names, request.name); });
}

} // namespace

void add_conda_request(SpecReading& reading, ImportedSettings& into, const std::string& text,
                       const Place& place) {
    auto request = parsed_at(place, [&] { return conda::MatchSpec::parse(trim(text)); });
    reading.result.places.emplace(request.name, place);
    if (!request.channel.empty()) {
        request.channel = place_channel(reading, request.channel, place);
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

std::vector<Platform> environment_platforms(std::string_view text, const std::string& file) {
    std::vector<Platform> platforms;
    for (const EnvironmentEntry& entry : EnvironmentParser(text, file).parse()) {
        if (const auto platform =
                entry.kind == EntryKind::platform ? known_platform(entry.text) : std::nullopt) {
            platforms.push_back(*platform);
        }
    }
    return platforms;
}

void read_environment(SpecReading& reading, std::string_view text) {
    const std::vector<EnvironmentEntry> entries = EnvironmentParser(text, reading.file).parse();
    read_entries(reading, entries, nullptr);
    for (const TargetSpec& target : reading.scope.targets) {
        read_entries(reading, entries, &target);
    }
    for (const EnvironmentEntry& entry : entries) {
        remark_on_entry(reading, entry);
    }
    reading.result.for_each_settings([&](ImportedSettings& own) { yield_to_pip(reading, own); });
    for (auto& own : reading.result.targets) {
        repeat_namesakes(reading.result.shared.pypi, own.second.pypi);
        repeat_namesakes(reading.result.shared.conda, own.second.conda);
    }
}

void read_conda_list(SpecReading& reading, std::string_view text) {
    reading.result.omits_channels = true;
    RequirementsReader pip(reading, nullptr, reading.folder_of(reading.file));
    for (const RequirementLine& line : requirement_lines(text)) {
        const Place place{reading.file, line.number};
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
