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
}

} // namespace

void drop_followed_settings(Import& import, const Manifest& manifest, const ImportScope& scope) {
    const TargetSpec& followed = manifest.shared;
    std::vector<pypi::Requirement> asked;
    for (const TargetSpec& target : manifest.targets) {
        append_all(asked, target.requests.pypi);
    }
    import.for_each_settings([&](ImportedSettings& settings) {
        const auto drop_asked = [&](std::vector<pypi::Requirement>& requests) {
            for (const pypi::Requirement& request : requests) {
                if (request.url.starts_with("git+") && has_namesake(asked, request) &&
                    !has_namesake(settings.overrides, request)) {
                    settings.overrides.push_back(request);
                }
            }
            std::erase_if(requests, [&](const auto& one) { return has_namesake(asked, one); });
        };
        drop_asked(settings.pypi);
        for (auto& group : settings.groups) {
            drop_asked(group.second.pypi);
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
        drop_followed_sources(settings, followed.sources);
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
