#include "interop/import/manifest/followed.hpp"

#include "base/lists.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>

namespace lockstep::interop {
namespace {

bool has_namesake(const std::vector<pypi::Requirement>& list, const pypi::Requirement& request) {
    return std::ranges::count(list, request.name, &pypi::Requirement::name) > 0;
}

void drop_followed_sources(ImportedSettings& settings, const SourceSettings& followed) {
    if (followed.indexes != SourceSettings().indexes || !followed.package_index.empty() ||
        !followed.find_links.empty()) {
        settings.indexes.reset();
        settings.package_index.clear();
        settings.find_links.clear();
    }
    if (followed.package_index.contains("torch")) {
        settings.torch_backend.clear();
    }
}

} // namespace

void drop_followed_settings(Import& import, const Manifest& manifest, const ImportScope& scope) {
    const TargetSpec& followed = manifest.shared;
    import.for_each_settings([&](ImportedSettings& settings) {
        // To the manifest, an extra and a group of one name are one group.
        std::erase_if(settings.groups, [&](const auto& group) {
            const std::string& name = group.first;
            return name.ends_with("-extra") && !followed.groups.contains(name) &&
                   followed.groups.contains(name.substr(0, name.rfind('-')));
        });
        const auto drop_asked = [&](std::vector<pypi::Requirement>& requests,
                                    const std::string& group) {
            const auto is_asked = [&](const pypi::Requirement& request) {
                return std::ranges::any_of(manifest.targets, [&](const TargetSpec& target) {
                    return (group.empty() || target.groups.contains(group)) &&
                           has_namesake(target.requests.pypi, request);
                });
            };
            for (const pypi::Requirement& request : requests) {
                if (request.url.starts_with("git+") && is_asked(request) &&
                    !has_namesake(settings.overrides, request)) {
                    settings.overrides.push_back(request);
                }
            }
            std::erase_if(requests, is_asked);
        };
        drop_asked(settings.pypi, "");
        for (auto& group : settings.groups) {
            drop_asked(group.second.pypi, group.first);
        }
        std::erase_if(settings.groups, [&](const auto& group) {
            return group.second.pypi.empty() && group.second.conda.empty() &&
                   !followed.groups.contains(group.first) &&
                   !contains(import.default_groups, group.first);
        });
        std::erase_if(settings.constraints, [&](const pypi::Requirement& one) {
            return has_namesake(followed.policy.constraints, one);
        });
        std::erase_if(settings.overrides, [&](const pypi::Requirement& one) {
            return one.url.empty() && has_namesake(followed.policy.overrides, one);
        });
        std::erase_if(settings.builds,
                      [&](const auto& build) { return followed.builds.contains(build.first); });
        for (const TargetSpec& target : manifest.targets) {
            drop_followed_sources(settings, target.sources);
        }
    });
    const auto extras = transformed(scope.extras, pypi::normalize_name);
    for (const OptionalPart& part : import.parts) {
        if (part.kind == OptionalPart::Kind::extra && followed.groups.contains(part.name) &&
            (scope.all_extras || contains(extras, part.name))) {
            import.shared.groups[part.name];
            import.default_groups.push_back(part.name);
        }
    }
}

} // namespace lockstep::interop
