#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/export/writing.hpp"

#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

/// A relative path where pip would read it as one word, else the URL.
const std::string& pip_location(const ExportPlace& place) {
    const bool is_plain = !place.path.empty() && percent_encode(place.path, "/+") == place.path;
    return is_plain ? place.path : place.url;
}

/// `pypi` if it is used, else the index that supplies the most packages.
const ExportedPackage* of_main_index(const Packages& packages) {
    std::map<std::string, std::size_t> counts;
    const ExportedPackage* best = nullptr;
    for (const ExportedPackage* package : packages) {
        const LockedPackage& locked = *package->locked;
        if (locked.source == "pypi" && !locked.url) {
            return package;
        }
        if (!package->index.empty()) {
            const std::size_t count = ++counts[locked.source];
            best = best == nullptr || count > counts[best->locked->source] ? package : best;
        }
    }
    return best;
}

/// A second index would offer every project that it has a copy of, and uv would look no further.
/// So packages from other indexes get their own page as `--find-links`.
std::vector<std::string> pip_options(const ExportedTarget& target, const Packages& packages) {
    std::vector<std::string> lines;
    const ExportedPackage* main = of_main_index(packages);
    if (main != nullptr && (main->locked->source != "pypi" || !target.pypi_is_default)) {
        lines.push_back("--index-url " + main->index);
    }
    std::set<std::string> others;
    for (const ExportedPackage* package : packages) {
        const LockedPackage& locked = *package->locked;
        if (!locked.url && (main == nullptr || locked.source != main->locked->source)) {
            others.insert("--find-links " + pip_location(package->page));
        }
        if (!locked.url && locked.kind() == PackageKind::sdist) {
            others.insert("--no-binary " + locked.name.str());
        }
    }
    lines.insert(lines.end(), others.begin(), others.end());
    return lines;
}

std::string pip_requirement(const ExportedTarget& target, const ExportedPackage& package) {
    const LockedPackage& locked = *package.locked;
    if (!locked.url) {
        return locked.name.str() + "==" + locked.version.str();
    }
    if (locked.kind() == PackageKind::path) {
        const std::string below =
            subdirectory_of(locked).empty() ? "" : "/" + subdirectory_of(locked);
        const ExportPlace folder{package.file.url + percent_encode(below, "/"),
                                 package.file.path.empty() ? "" : package.file.path + below};
        return (is_editable(*target.section, locked) ? "-e " : "") + pip_location(folder);
    }
    // pip takes a relative path only without a name or a subdirectory.
    if (const std::string& location = pip_location(package.file);
        !is_url(location) && locked.kind() != PackageKind::git && subdirectory_of(locked).empty()) {
        return location;
    }
    const std::string url = locked.kind() == PackageKind::git
                                ? fmt::format("git+{}@{}", package.file.url, locked.git()->commit)
                                : package.file.url;
    if (is_editable(*target.section, locked)) {
        return fmt::format("-e {}#egg={}{}{}", url, locked.name,
                           subdirectory_of(locked).empty() ? "" : "&subdirectory=",
                           percent_encode(subdirectory_of(locked), "/"));
    }
    return fmt::format("{} @ {}{}{}", locked.name, url,
                       subdirectory_of(locked).empty() ? "" : "#subdirectory=",
                       percent_encode(subdirectory_of(locked), "/"));
}

} // namespace

std::vector<std::string> pip_lines(const ExportedTarget& target, const Packages& packages,
                                   bool hashes, std::string_view before_hash) {
    std::vector<std::string> lines = pip_options(target, packages);
    for (const ExportedPackage* package : packages) {
        lines.push_back(pip_requirement(target, *package));
        if (hashes && !is_source_tree(*package->locked)) {
            lines.back() += fmt::format("{}--hash=sha256:{}", before_hash,
                                        package->locked->file()->hash().hex());
        }
    }
    return lines;
}

Export write_requirements(const ExportedTarget& target, const ExportOptions& options) {
    Packages held = packages_where(target, is_from_python);
    Packages trees = packages_where(target, is_source_tree);
    // One hash makes pip demand one of every line.
    const bool hashes = options.hashes && held.size() > trees.size();
    if (hashes) {
        std::erase_if(held, [](const auto* package) { return is_source_tree(*package->locked); });
    } else {
        trees.clear();
    }

    Export result{.packages = held.size()};
    ExportWarnings warnings(target, "a requirements file", result.warnings);
    warnings.leave_out(packages_where(target, &LockedPackage::is_conda), "conda packages",
                       "conda-explicit", "; install that first");
    warnings.leave_out(trees, "git and folder requirements beside hashes", "pylock",
                       ", and so does this format with `--no-hashes`");
    warnings.builds();
    warnings.activation(false);

    result.text = opening_comment(target_in_words(*target.section), "pip install --no-deps -r FILE",
                                  result.warnings);
    for (const std::string& line : pip_lines(target, held, hashes, " \\\n    ")) {
        result.text += line + "\n";
    }
    for (const std::string& line : pip_lines(target, trees, false, "")) {
        result.text += "# left out: " + line + "\n";
    }
    return result;
}

} // namespace lockstep::interop
