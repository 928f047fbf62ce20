#include "interop/import/specs/requirements.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "base/url.hpp"
#include "interop/import/locations.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>
#include <utility>

namespace lockstep::interop {
namespace {

constexpr std::size_t deepest_include = 32;

/// Remarks on an option that no setting stands for.
void remark_on_option(SpecReading& reading, const PipOption& option, const Place& place) {
    const std::string& name = option.name;
    if (name == "--prefer-binary") {
        reading.leave(place, name,
                      "lockstep takes the newest version that works, even if it must be built",
                      "write `--only-binary NAME` for each package that must not be built");
    } else if (name == "--trusted-host") {
        reading.warn(place, "`" + option.str() + "` is passed over: every certificate is checked",
                     "if the host has its own, name it in `SSL_CERT_FILE`");
    } else if (name == "--use-feature") {
        reading.note(place, "`" + option.str() + "` is only about how pip works");
    } else if (name == "--require-hashes") {
        reading.note(place, "`--require-hashes` needs no setting: a lock has every file's hash");
    } else if (name == "--global-option" || name == "--install-option") {
        reading.leave(place, option.str(),
                      "it is for `setup.py`, which lockstep does not call itself",
                      fmt::format("pass what the build needs under `{}`",
                                  reading.scope.manifest().heading("build.NAME.config-settings")));
    } else {
        reading.leave(place, option.str(), "lockstep has no such setting");
    }
}

/// For what has no effect in pip either, although it looks as if it had.
void pass_over_like_pip(SpecReading& reading, const Place& place, const std::string& what,
                        const std::string& where,
                        const std::string& remedy = "give it a line of its own") {
    reading.warn(place, fmt::format("`{}` is passed over: pip too ignores it {}", what, where),
                 "to have it count, " + remedy);
}

bool is_about_request(const PipOption& option) {
    return option.name == "--hash" || option.name == "--config-settings" ||
           option.name == "--global-option" || option.name == "--install-option";
}

} // namespace

RequirementsReader::RequirementsReader(SpecReading& reading, const TargetSpec* target,
                                       std::filesystem::path start)
    : reading_(reading), target_(target), direct_(reading, std::move(start)) {}

ImportedSettings& RequirementsReader::settings() const {
    return target_ == nullptr ? reading_.result.shared : reading_.result.targets[target_->name];
}

void RequirementsReader::read_text(std::string_view text, const std::string& file,
                                   bool as_constraints) {
    open_files_.push_back(std::filesystem::path(file).lexically_normal().string());
    for (const RequirementLine& line : requirement_lines(text)) {
        read_line(line.text, {file, line.number}, as_constraints);
    }
    open_files_.pop_back();
}

void RequirementsReader::read_line(const std::string& text, const Place& place,
                                   bool as_constraint) {
    PipLine line = parsed_at(place, [&] { return PipLine::parse(text); });
    const bool editable = line.requirement.empty() && line.options.front().name == "--editable";
    if (editable) {
        line.requirement = std::string(trim(line.options[0].value + " " + line.options[0].surplus));
        line.options.erase(line.options.begin());
    }
    const bool has_request = !line.requirement.empty();
    if (has_request) {
        add_request(line.requirement, editable, place, as_constraint);
    }
    for (const PipOption& option : line.options) {
        if (is_about_request(option)) {
            apply_to_request(option, place);
        } else if (has_request) {
            pass_over_like_pip(reading_, place, option.str(), "on the line of a package");
        } else {
            apply_to_file(option, place);
            follows_request_ = false;
        }
        if (!option.surplus.empty()) {
            pass_over_like_pip(reading_, place, option.surplus, "after `" + option.name + "`");
        }
    }
}

std::optional<std::string> RequirementsReader::expanded(const std::string& text,
                                                        const Place& place) {
    std::string result;
    std::string_view rest = text;
    for (auto open = rest.find("${"); rest.find('}', open) != rest.npos; open = rest.find("${")) {
        const std::size_t close = rest.find('}', open);
        const std::string name(rest.substr(open + 2, close - open - 2));
        const auto value = reading_.surroundings.variables.find(name);
        if (value == reading_.surroundings.variables.end()) {
            reading_.leave(place, text, "the variable `" + name + "` is not set",
                           "set it, and import again");
            return std::nullopt;
        }
        reading_.note(place, "`${" + name + "}` is imported with the value that it has now");
        result.append(rest.substr(0, open)).append(value->second);
        rest.remove_prefix(close + 1);
    }
    return result.append(rest);
}

void RequirementsReader::add_request(const std::string& text, bool editable, const Place& place,
                                     bool as_constraint) {
    follows_request_ = false;
    if (editable && as_constraint) {
        throw input_error(place, "a constraint cannot be editable", {},
                          "move this line to a requirements file");
    }
    const bool has_address = editable || text.find_first_of("@/") != text.npos;
    const auto line = has_address ? text : expanded(text, place);
    auto request = line ? direct_.read(*line, editable, place) : std::nullopt;
    if (!request) {
        return;
    }
    if (request->name == "python" && request->url.empty()) {
        if (!request->marker.empty()) {
            reading_.leave(place, text, "the `python` setting takes no marker",
                           "set `python` in the targets that it is meant for");
            return;
        }
        const std::string range = request->specifiers.str();
        settings().python = parsed_at(place, [&] {
            return parse_python_setting(request->specifiers.is_pin() ? range.substr(2) : range);
        });
        return;
    }
    if (editable && (is_local_location(request->url) || !is_url(request->url) ||
                     request->url.starts_with("git+"))) {
        settings().builds[request->name].editable = true;
    } else if (editable) {
        reading_.leave(place, "-e", "only a folder or a git repository can be editable",
                       "remove it, or unpack `" + request->name + "` and name that folder");
    }
    if (as_constraint) {
        request->extras.clear();
    }
    requests_.push_back({std::move(*request), place, as_constraint});
    follows_request_ = true;
}

// A blank line or a comment may have cut such an option off from its request.
void RequirementsReader::apply_to_request(const PipOption& option, const Place& place) {
    if (!follows_request_) {
        pass_over_like_pip(reading_, place, option.str(), "without a package",
                           "put it on the package's line");
        return;
    }
    HashedRequest& last = requests_.back();
    if (option.name == "--hash") {
        last.hashes.push_back(parsed_at(place, [&] { return parse_pip_hash(option.value); }));
    } else if (option.name == "--config-settings") {
        const std::size_t equals = option.value.find('=');
        if (equals == std::string::npos || equals == 0) {
            throw input_error(place,
                              "`--config-settings` takes KEY=VALUE, not `" + option.value + "`");
        }
        const std::string value = option.value.substr(equals + 1);
        auto& known = settings().builds[last.request.name].config_settings;
        if (known.emplace(option.value.substr(0, equals), value).first->second != value) {
            reading_.leave(place, option.str(), "a key can have only one value");
        }
    } else {
        remark_on_option(reading_, option, place);
    }
}

void RequirementsReader::apply_to_file(const PipOption& option, const Place& place) {
    const std::string& name = option.name;
    if (name == "--requirement" || name == "--constraint") {
        include(option, place);
    } else if (name == "--index-url") {
        // In pip it also ends the extra indexes of earlier lines.
        for (const std::string& index : std::exchange(settings().extra_indexes, {})) {
            pass_over_like_pip(reading_, place, "--extra-index-url " + index,
                               "before this `--index-url`", "move it below this line");
        }
        settings().indexes = {direct_.located(option.value, place)};
    } else if (name == "--extra-index-url") {
        add_once(settings().extra_indexes, direct_.located(option.value, place));
    } else if (name == "--no-index") {
        has_no_index_ = true;
    } else if (name == "--find-links") {
        const DirectRequests beside_file(reading_, reading_.folder_of(place.file));
        const bool is_beside =
            reading_.surroundings.exists(reading_.folder_of(place.file) / option.value);
        add_once(settings().find_links,
                 (is_beside ? beside_file : direct_).located(option.value, place));
    } else if (name == "--pre" || option.str() == "--all-releases :all:") {
        settings().prerelease = Prerelease::allow;
    } else if (option.str() == "--only-final :all:") {
        settings().prerelease = Prerelease::disallow;
    } else if (name == "--no-binary" || name == "--only-binary") {
        choose_formats(option, place);
    } else {
        remark_on_option(reading_, option, place);
    }
}

// As in pip, a later option goes before an earlier one, and a name before `:all:`.
void RequirementsReader::choose_formats(const PipOption& option, const Place& place) {
    const bool wants_wheels = option.name == "--only-binary";
    std::vector<std::string>& only_binary = settings().only_binary;
    for (const std::string_view written : split(option.value, ',')) {
        const std::string name = to_lower(written);
        const bool is_all = name == ":all:";
        if (is_all || name == ":none:") {
            if (is_all || wants_wheels) {
                only_binary.assign(is_all && wants_wheels ? 1 : 0, "*");
            }
            if (is_all || !wants_wheels) {
                builds_all_at_ = is_all && !wants_wheels ? std::optional(place) : std::nullopt;
                for (auto& build : settings().builds) {
                    build.second.from_source = false;
                }
            }
        } else if (pypi::is_valid_name(name)) {
            const std::string project = pypi::normalize_name(name);
            std::erase(only_binary, project);
            if (wants_wheels) {
                only_binary.push_back(project);
            }
            settings().builds[project].from_source = !wants_wheels;
        } else if (!name.empty()) {
            throw input_error(place,
                              fmt::format("`{}` is not the name of a Python project", written));
        }
    }
}

void RequirementsReader::include(const PipOption& option, const Place& place) {
    const bool as_constraints = option.name == "--constraint";
    const std::string shown = (as_constraints ? "-c " : "-r ") + option.value;
    const bool is_remote = is_url(option.value) && !option.value.starts_with("file:");
    const auto written = is_remote ? std::nullopt : expanded(option.value, place);
    if (!written) {
        if (is_remote) {
            reading_.leave(place, shown, "`import` does not use the network",
                           "download the file, name the copy on this line, and import again");
        }
        return;
    }
    const std::filesystem::path path = parsed_at(place, [&] {
        return written->starts_with("file:/")  ? Url(*written).file_path().string()
               : written->starts_with("file:") ? written->substr(5)
                                               : replace_all(*written, "\\", "/");
    });
    const std::string file =
        (std::filesystem::path(place.file).parent_path() / path).lexically_normal().string();
    if (contains(open_files_, file) || open_files_.size() > deepest_include) {
        throw input_error(place, "`" + file + "` includes itself",
                          {join(open_files_, " -> ") + " -> " + file},
                          "remove one of the includes");
    }
    if (!read_files_.insert(option.name + file).second) {
        return;
    }
    const auto bytes = parsed_at(
        place, [&] { return reading_.surroundings.read(reading_.surroundings.current / file); });
    if (!bytes) {
        reading_.leave(place, shown, "there is no such file, so what it lists is missing",
                       "put it at `" + file + "`, and import again");
        return;
    }
    follows_request_ = false;
    read_text(decode_text(*bytes, file), file, as_constraints);
}

void RequirementsReader::finish() {
    if (builds_all_at_) {
        reading_.leave(*builds_all_at_,
                       "--no-binary :all:", "lockstep builds packages by name only",
                       "write `--no-binary NAME` for each");
    }
    for (const HashedRequest& line : requests_) {
        if (target_ == nullptr && !line.is_constraint && line.request.marker.empty()) {
            std::string& python = settings().python;
            python = python_of_both(python, direct_.python_at(line.request)).value_or(python);
        }
    }
    if (has_no_index_) {
        settings().indexes.emplace();
        settings().extra_indexes.clear();
    }
    if (!settings().extra_indexes.empty()) {
        settings().index_strategy = IndexStrategy::merged;
    }
    add_hashed_requests(reading_, std::move(requests_), settings(),
                        target_ == nullptr ? reading_.scope.targets : std::vector{*target_});
}

} // namespace lockstep::interop
