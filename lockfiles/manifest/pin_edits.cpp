#include "lockfiles/manifest/pin_edits.hpp"

#include "lockfiles/spec/pins.hpp"
#include "lockfiles/spec/setting_values.hpp"

namespace lockstep {
namespace {

using PinTest = std::function<bool(const std::string& name, const Pin&)>;

/// The keys of the pins in the table at `path` for which `unwanted` holds.
std::vector<std::string> unwanted_pins(const TomlEditor& editor, const TomlPath& path,
                                       Ecosystem list, const PinTest& unwanted) {
    std::vector<std::string> keys;
    const bool is_pypi = list == Ecosystem::pypi;
    for (const TomlValue& entry : members_in(editor.find(path))) {
        if (!is_switched_off(entry) &&
            (is_pypi ? unwanted(parse_project(entry.key), read_pypi_pin(entry))
                     : unwanted(parse_conda_name(entry.key), read_conda_pin(entry)))) {
            keys.push_back(entry.key);
        }
    }
    return keys;
}

void drop_pins(TomlEditor& editor, const std::string& target, Ecosystem list,
               const PinTest& unwanted) {
    const std::string table = list == Ecosystem::pypi ? "pypi-pins" : "conda-pins";
    std::vector<TomlPath> paths;
    for (const TomlValue& own : editor.find({"targets"})->items) {
        if (target.empty() || own.key == target) {
            paths.push_back({"targets", own.key, table});
        }
    }
    if (target.empty()) {
        paths.push_back({table});
    }
    for (const TomlPath& path : paths) {
        for (const std::string& key : unwanted_pins(editor, path, list, unwanted)) {
            TomlPath member = path;
            member.push_back(key);
            editor.remove_member(*editor.find(path), *editor.find(member));
        }
    }
    if (!target.empty()) {
        TomlValue switched_off;
        for (const std::string& key : unwanted_pins(editor, {table}, list, unwanted)) {
            if (editor.find({"targets", target, table, key}) == nullptr) {
                switched_off.add(key, TomlValue::of_boolean(false));
            }
        }
        editor.set_members({"targets", target, table}, switched_off);
    }
}

template <typename Request, typename Admits>
PinTest admitted_by_none(const std::vector<Request>& requests, Admits admits) {
    return [&requests, admits](const std::string& name, const Pin& pin) {
        bool is_asked = false;
        for (const Request& request : requests) {
            if (request.name == name && admits(request, pin)) {
                return false;
            }
            is_asked |= request.name == name;
        }
        return is_asked;
    };
}

} // namespace

void release_pins(TomlEditor& editor, const std::string& target,
                  const std::vector<pypi::Requirement>& requests) {
    drop_pins(editor, target, Ecosystem::pypi,
              admitted_by_none(requests, [](const pypi::Requirement& request, const Pin& pin) {
                  return request.url.empty() &&
                         request.specifiers.contains(pypi::Version::parse(pin.version));
              }));
}

void release_pins(TomlEditor& editor, const std::string& target,
                  const std::vector<conda::MatchSpec>& requests) {
    drop_pins(editor, target, Ecosystem::conda,
              admitted_by_none(requests, [](const conda::MatchSpec& request, const Pin& pin) {
                  const bool build_fits = request.build.empty() || pin.build.empty() ||
                                          request.build.starts_with('^') ||
                                          glob_matches(request.build, pin.build);
                  return build_fits && request.version.contains(conda::Version::parse(pin.version));
              }));
}

void remove_pins(TomlEditor& editor, const std::string& target, std::optional<Ecosystem> only,
                 const std::string& name) {
    const conda::ProjectNames names;
    for (const Ecosystem list : {Ecosystem::pypi, Ecosystem::conda}) {
        if (only.value_or(list) == list) {
            drop_pins(editor, target, list, [&](const std::string& pinned, const Pin&) {
                return is_named({list, pinned}, name, names);
            });
        }
    }
}

} // namespace lockstep
