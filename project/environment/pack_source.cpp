#include "project/environment/pack_source.hpp"

#include "deploy/pack/bytecode.hpp"

#include <fmt/format.h>

namespace lockstep {

PackSource::PackSource(const fs::path& file, const Session& session) : session_(session) {
    if (!file.empty()) {
        lock_ = pack_.emplace(file).verified_lock(session.reporter);
    }
}

PackageSources& PackSource::sources(const TargetSpec& spec, const fs::path& project_dir,
                                    const Prefix& prefix) {
    PackageSources& usual = session_.sources(spec, project_dir);
    if (pack_ && !sources_) {
        prefix.current(); // refuses a foreign path before anything is made beside it
        sources_.emplace(*pack_, lock_, usual,
                         folders_.emplace(prefix, !session_.dry_run, session_.reporter));
    }
    return sources_ ? *sources_ : usual;
}

PackageSupply PackSource::supply(PackageSources& sources, const TreeOptions& options) const {
    PackageSupply supply = session_.supply(sources, options.system_python);
    supply.choices = options.choices;
    supply.offline = supply.offline || pack_.has_value();
    if (pack_) {
        // The pack's archives are checked against the lock, which a shared cache's may not be.
        supply.cache = supply.cache.with_shared({});
    }
    return supply;
}

GivenBytecode PackSource::bytecode() const {
    return pack_ && variable(session_.variables, deploy::pack_bytecode_variable) == "1"
               ? deploy::bytecode_in(*pack_)
               : GivenBytecode();
}

void PackSource::prune_folders(const Prefix& prefix) try {
    (folders_ ? *folders_ : folders_.emplace(prefix, !session_.dry_run, session_.reporter)).prune();
} catch (const std::runtime_error& error) {
    session_.reporter.warning(fmt::format("the folders of earlier packs stay: {}", error.what()),
                              "the next `lockstep sync --from` tries again");
}

} // namespace lockstep
