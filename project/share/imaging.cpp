#include "project/share/imaging.hpp"

#include "compare/diff/snapshot.hpp"
#include "deploy/image/defaults.hpp"
#include "project/share/sections.hpp"

namespace lockstep {

ImageOutcome image_project(const ImageOptions& options, const Session& session) {
    const Project project = session.project();
    const LockedTarget target =
        choose_locked_target(project, session.target(),
                             options.trust.or_frozen_without_manifest(project), session,
                             options.groups)
            .target;
    fs::path prefix = options.prefix.empty() ? fs::path(deploy::default_image_prefix(target.spec))
                                             : options.prefix.lexically_normal();
    prefix = prefix.has_filename() ? prefix : prefix.parent_path();
    refuse_own_file(options.out, project);
    // GCC destroys an aggregate in bare braces twice if a later member throws.
    const deploy::ImageRequest request{
        .tree = TreeRequest{target, prefix, {.compile = !options.no_compile, .slim = options.slim}},
        .format = options.format,
        .out = options.out,
        .base = options.base,
        .tag = options.tag};
    require_nothing_left_behind(target, project, session);
    check_image_request(request, session.variables);
    ImageOutcome outcome{target.spec.name, target.packages.size(), prefix};
    if (!session.dry_run) {
        outcome.image =
            write_image(request, session.supply(session.sources(target.spec, project.directory())));
        return outcome;
    }
    for (const LockedPackage* package : uncached_packages(session.cache(), target)) {
        ++outcome.uncached_packages;
        outcome.uncached_bytes += diff::file_of(*package).size;
    }
    return outcome;
}

} // namespace lockstep
