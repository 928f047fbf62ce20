#include "install/plan/layout.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// `path` with its leading folder `from` replaced by `to`; nothing if it lies elsewhere.
std::optional<std::string> moved(std::string_view path, std::string_view from,
                                 const std::string& to) {
    const auto rest = rest_below(path, from);
    return rest ? std::optional((to.empty() ? "" : to + '/').append(*rest)) : std::nullopt;
}

std::string place_wheel_member(const TreeLayout& layout, const StoredPackage& package,
                               const std::string& member) {
    const std::size_t slash = member.find('/');
    const std::string_view top = std::string_view(member).substr(0, slash);
    // Another project's `x.data` is an ordinary folder; a wheel's own is `name-version.data`.
    if (slash == std::string::npos || !top.ends_with(".data") ||
        top.find('-') == std::string_view::npos) {
        return layout.site_packages + '/' + member;
    }
    const std::pair<const char*, std::string> schemes[] = {
        {"purelib", layout.site_packages},
        {"platlib", layout.site_packages},
        {"scripts", "bin"},
        {"headers", member_path(layout.headers + '/' + package.locked->name.str())},
        {"data", ""}};
    for (const auto& [scheme, folder] : schemes) {
        if (auto path = moved(std::string_view(member).substr(slash + 1), scheme, folder)) {
            return std::move(*path);
        }
    }
    throw Error(ErrorCode::invalid_source, fmt::format("`{}` has no place to go", member),
                {"a `.data` folder holds only purelib, platlib, scripts, headers and data"});
}

bool is_conda_python(const LockedPackage& package) {
    return package.is_conda() && package.name == "python";
}

} // namespace

std::string minor_version(std::string_view version) {
    const std::size_t dot = version.find('.');
    return std::string(version.substr(
        0, dot == std::string_view::npos ? dot : version.find_first_not_of("0123456789", dot + 1)));
}

const LockedPackage* find_python(const LockedTarget& target) {
    return first_where(target.packages, is_conda_python);
}

std::string site_packages_of(const LockedTarget& target, const TreeOptions& options) {
    if (const auto& system = options.system_python) {
        return fmt::format("lib/python{}{}/site-packages", minor_version(system->version),
                           system->free_threaded ? "t" : "");
    }
    const LockedPackage* python = find_python(target);
    if (python == nullptr) {
        return "";
    }
    const std::string declared = member_path(python->conda()->python_site_packages_path);
    return declared.empty()
               ? member_path("lib/python" + minor_version(python->version.str()) + "/site-packages")
               : declared;
}

bool needs_python(const StoredPackage& package) {
    return !package.locked->is_conda() || package.contents->noarch_python ||
           package.locked->conda()->noarch == conda::Noarch::python;
}

TreeLayout TreeLayout::of(const TreeRequest& request, const std::vector<StoredPackage>& packages) {
    TreeLayout layout{.prefix = request.prefix.string()};
    while (layout.prefix.ends_with('/')) {
        layout.prefix.pop_back();
    }
    if (layout.prefix.find_first_of("\r\n") != std::string::npos) {
        throw Error(ErrorCode::invalid_input, "the environment's path holds a line break",
                    {"scripts could not name their interpreter"}, "choose another with `--prefix`");
    }
    const auto python = std::ranges::find_if(
        packages, [](const StoredPackage& each) { return is_conda_python(*each.locked); });
    if (const auto& system = request.options.system_python) {
        layout.python = "bin/python";
        layout.site_packages = site_packages_of(request.target, request.options);
        layout.headers = "include/site/python" + minor_version(system->version);
    } else if (python != packages.end()) {
        const std::string name = "python" + minor_version(python->locked->version.str());
        layout.python =
            python->contents->find("bin/python") != nullptr ? "bin/python" : "bin/" + name;
        layout.site_packages = site_packages_of(request.target, request.options);
        const bool free_threaded = layout.site_packages.starts_with("lib/" + name + "t/");
        layout.headers = member_path("include/" + name + (free_threaded ? "t" : ""));
    }
    return layout;
}

std::string TreeLayout::place(const StoredPackage& package, const std::string& member) const {
    if (!package.locked->is_conda()) {
        return place_wheel_member(*this, package, member);
    }
    if (needs_python(package)) {
        if (auto path = moved(member, "site-packages", site_packages)) {
            return std::move(*path);
        }
        if (auto path = moved(member, "python-scripts", "bin")) {
            return std::move(*path);
        }
    }
    return member;
}

} // namespace lockstep
