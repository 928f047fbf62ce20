#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/url.hpp"
#include "interop/export/writing.hpp"
#include "lockfiles/lock/graph.hpp"
#include "lockfiles/lock/selection.hpp"
#include "platforms/acceptance.hpp"

#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

std::string pylock_field(std::string_view key, std::string_view value) {
    return fmt::format("{} = {}\n", key, toml_quote(value));
}

std::string pylock_place(const ExportPlace& place) {
    return place.path.empty() ? pylock_field("url", place.url) : pylock_field("path", place.path);
}

/// Markers were evaluated for one platform and one Python, so the file claims no more.
std::string pylock_scope(const LockedTarget& section) {
    const auto python = section.python.value_or(pypi::Version::parse("3"));
    const pypi::MarkerEnvironment environment = marker_environment(section.spec.facts, python);
    const std::string marker = fmt::format("sys_platform == '{}' and platform_machine == '{}'",
                                           environment.sys_platform, environment.platform_machine);
    std::string text = fmt::format("environments = [{}]\n", toml_quote(marker));
    if (section.python) {
        text += pylock_field("requires-python", "==" + environment.python_version + ".*");
    }
    return text;
}

/// pip cannot choose among groups, so all that were asked for are default ones.
std::string pylock_groups(const LockedTarget& section) {
    if (section.spec.groups.empty()) {
        return "";
    }
    return fmt::format("dependency-groups = {0}\ndefault-groups = {0}\n",
                       toml_inline(TomlValue::of(section.spec.default_groups)));
}

/// By name, the marker of each Python package that only groups need.
std::map<std::string, std::string> group_markers(const LockedTarget& section) {
    const auto names_with = [&section](std::vector<std::string> groups) {
        const LockedTarget part =
            with_groups(section, {.named = std::move(groups), .with_defaults = false});
        std::set<std::string> names;
        for (const LockedPackage& package : part.packages) {
            if (is_from_python(package)) {
                names.insert(package.name.str());
            }
        }
        return names;
    };
    const std::set<std::string> ungrouped = names_with({});
    std::map<std::string, std::string> markers;
    for (const std::string& group : section.spec.default_groups) {
        for (const std::string& name : names_with({group})) {
            if (!ungrouped.contains(name)) {
                std::string& marker = markers[name];
                marker +=
                    fmt::format("{}'{}' in dependency_groups", marker.empty() ? "" : " or ", group);
            }
        }
    }
    return markers;
}

std::string pylock_dependencies(const DependencyGraph& graph, const LockedPackage& package) {
    std::string lines;
    for (const DependencyGraph::Edge* edge : graph.dependencies(&package)) {
        if (is_from_python(*edge->to)) {
            lines += fmt::format("    {{ name = {} }},\n", toml_quote(edge->to->name));
        }
    }
    return lines.empty() ? "" : "dependencies = [\n" + lines + "]\n";
}

std::string pylock_file(const ExportedPackage& package) {
    const LockedPackage& locked = *package.locked;
    std::string text = pylock_place(package.file) + fmt::format("size = {}\n", locked.file()->size);
    if (const auto& time = locked.file()->upload_time) {
        text += fmt::format("upload-time = {}\n", time->str());
    }
    return text + fmt::format("hashes = {{ sha256 = \"{}\" }}\n", locked.file()->hash().hex());
}

std::string pylock_source(const ExportedTarget& target, const ExportedPackage& package) {
    const LockedPackage& locked = *package.locked;
    const std::string subdirectory = subdirectory_of(locked).empty()
                                         ? ""
                                         : pylock_field("subdirectory", subdirectory_of(locked));
    if (locked.kind() == PackageKind::git) {
        return "[packages.vcs]\n" + pylock_field("type", "git") +
               pylock_field("url", package.file.url) +
               pylock_field("commit-id", locked.git()->commit) + subdirectory;
    }
    if (locked.kind() == PackageKind::path) {
        return "[packages.directory]\n" +
               pylock_field("path", package.file.path.empty()
                                        ? Url(package.file.url).file_path().string()
                                        : package.file.path) +
               (is_editable(*target.section, locked) ? "editable = true\n" : "") + subdirectory;
    }
    if (locked.url) {
        return "[packages.archive]\n" + pylock_file(package) + subdirectory;
    }
    return (locked.kind() == PackageKind::wheel ? "[[packages.wheels]]\n" : "[packages.sdist]\n") +
           pylock_field("name", locked.file()->name) + pylock_file(package);
}

std::string pylock_package(const ExportedTarget& target, const DependencyGraph& graph,
                           const ExportedPackage& package, const std::string* marker) {
    const LockedPackage& locked = *package.locked;
    std::string text = "\n[[packages]]\n" + pylock_field("name", locked.name);
    if (!is_source_tree(locked)) {
        text += pylock_field("version", locked.version.str());
    }
    if (marker != nullptr) {
        text += pylock_field("marker", *marker);
    }
    if (!package.index.empty()) {
        text += pylock_field("index", package.index);
    }
    return text + pylock_dependencies(graph, locked) + "\n" + pylock_source(target, package);
}

} // namespace

Export write_pylock(const ExportedTarget& target) {
    const Packages held = packages_where(target, is_from_python);
    Export result{.packages = held.size()};
    ExportWarnings warnings(target, "pylock.toml", result.warnings);
    warnings.leave_out(packages_where(target, &LockedPackage::is_conda), "conda packages",
                       "conda-explicit", "; install that first");
    const std::size_t trees = packages_where(target, is_source_tree).size();
    const bool is_mixed = trees > 0 && trees < held.size();
    if (is_mixed) {
        warnings.add("pip demands a hash of every package once one has it, and git commits and "
                     "folders have none",
                     "give pip `--no-require-hashes`, or install with uv");
    }
    warnings.builds();
    warnings.activation(false);
    warnings.unexpanded_addresses();

    const std::string command = fmt::format("pip install --no-deps {}-r pylock.toml",
                                            is_mixed ? "--no-require-hashes " : "");
    result.text = opening_comment(target_in_words(*target.section), command, result.warnings) +
                  pylock_field("lock-version", "1.0") + pylock_scope(*target.section) +
                  pylock_groups(*target.section) + pylock_field("created-by", "lockstep") +
                  (held.empty() ? "packages = []\n" : "");
    const DependencyGraph graph(*target.section);
    const auto markers = group_markers(*target.section);
    for (const ExportedPackage* package : held) {
        result.text +=
            pylock_package(target, graph, *package, find_in(markers, package->locked->name.str()));
    }
    return result;
}

} // namespace lockstep::interop
