#include "deploy/pack/bytecode.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "deploy/pack/sources.hpp"
#include "install/build/recipe.hpp"
#include "install/plan/layout.hpp"
#include "install/store/fetching.hpp"
#include "install/tree/bytecode_parts.hpp"
#include "platforms/probe/host.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

constexpr const char* bytecode_folder = "bytecode/";

class PackBytecode {
public:
    explicit PackBytecode(const SuppliedTarget& target)
        : supply_(target.supply), request_{target.target, "/env", {}},
          python_(*find_python(target.target)) {
        for (const LockedPackage& package : target.target.packages) {
            if (!package.is_source()) {
                packages_.push_back(&package);
            }
        }
        packages_ = distinct_files(std::move(packages_));
    }

    /// Whether all that `compile` needs is in the store.
    bool look() {
        std::vector<const LockedPackage*> lacking = packages_;
        std::erase_if(lacking, [this](const LockedPackage* package) {
            return load_bytecode_part(supply_.cache, part_name(*package)).has_value();
        });
        work_ = load_packages(supply_.cache, lacking);
        std::erase_if(work_, [](const StoredPackage& package) {
            return package.contents &&
                   std::ranges::none_of(package.contents->files, [](const auto& file) {
                       return file.path.ends_with(".py");
                   });
        });
        if (work_.empty()) {
            return true;
        }
        interpreter_ = load_packages(supply_.cache, {&python_}).front();
        return interpreter_.contents && std::ranges::all_of(work_, [](const auto& each) {
                   return each.contents != nullptr;
               });
    }

    /// Python runs where it was unpacked, since compiling needs none of the packages that it
    /// depends on.
    void compile(const fs::path& archives) {
        if (work_.empty()) {
            return;
        }
        if (!archives.empty()) {
            archives_.emplace(archives, supply_.sources);
        }
        std::optional<TemporaryDirectory> home;
        interpreter_ = unpacked(interpreter_, home);
        const TreeLayout layout = TreeLayout::of(request_, {interpreter_});
        BatchPython python(interpreter_.folder /
                               ("bin/python" + minor_version(python_.version.str())),
                           supply_.variables);
        if (!python.runs_here()) {
            supply_.reporter.detail("the target's Python does not run here, so the pack gets no "
                                    "new bytecode");
            return;
        }
        constexpr std::size_t unpacked_at_once = 4;
        const Progress progress(supply_.reporter, "compiling", work_.size(), Reporter::Unit::items);
        parallel_for(
            work_.size(),
            [&](std::size_t i) {
                std::optional<TemporaryDirectory> place;
                const StoredPackage package =
                    work_[i].locked == &python_ ? interpreter_ : unpacked(work_[i], place);
                // An empty part is kept too, so that its package is not unpacked again.
                store_bytecode_part(
                    part_name(*package.locked), *package.locked,
                    compile_sources(python, package.folder, sources_of(package, layout)), supply_);
                supply_.reporter.advance(1);
            },
            std::min(unpacked_at_once, usable_cores()));
    }

    std::vector<PackExtra> parts() const {
        std::vector<PackExtra> found;
        for (const LockedPackage* package : packages_) {
            const std::string name = part_name(*package);
            if (const auto part = load_bytecode_part(supply_.cache, name); part && !part->empty()) {
                found.push_back({bytecode_folder + name, bytecode_part_file(supply_.cache, name)});
            }
        }
        return found;
    }

private:
    std::string part_name(const LockedPackage& package) const {
        return bytecode_part_name(package.file()->hash(), request_);
    }

    StoredPackage unpacked(const StoredPackage& package, std::optional<TemporaryDirectory>& place) {
        if (package.contents) {
            return package;
        }
        Reporter silent;
        const PackageSupply passing{.cache = Cache(place.emplace().path()),
                                    .sources = archives_.value(),
                                    .reporter = silent};
        return store_packages({package.locked}, "", passing).packages.front();
    }

    static std::vector<PythonSource> sources_of(const StoredPackage& package,
                                                const TreeLayout& layout) {
        std::vector<PythonSource> sources;
        for (const StoredFile& file : package.contents->files) {
            if (file.kind != StoredFile::Kind::file ||
                (file.use != StoredFile::Use::link && file.use != StoredFile::Use::copy)) {
                continue;
            }
            if (std::string path = layout.place(package, file.path);
                belongs_in_bytecode_part(path, layout.site_packages)) {
                sources.push_back({std::move(path), file.path, file.size, file.sha256});
            }
        }
        std::ranges::sort(sources, {}, &PythonSource::path);
        return sources;
    }

    const PackageSupply& supply_;
    TreeRequest request_;
    const LockedPackage& python_;
    std::vector<const LockedPackage*> packages_;
    std::vector<StoredPackage> work_; ///< those that need a part
    StoredPackage interpreter_;
    std::optional<ArchivesOfPack> archives_;
};

} // namespace

std::vector<PackExtra> bytecode_for_pack(const SuppliedTarget& target,
                                         const std::function<fs::path()>& archives) {
    const TargetSpec& spec = target.target.spec;
    if (spec.interpreter == Interpreter::system || find_python(target.target) == nullptr ||
        !can_use_bytecode_parts(target.target) ||
        spec.facts.platform != HostProbe({}).basic_facts().platform) {
        return {};
    }
    PackBytecode bytecode(target);
    const fs::path pack = bytecode.look() ? fs::path() : archives();
    const auto report = [&](const std::string& reason) {
        target.supply.reporter.note("the nodes will compile some modules themselves: " + reason);
    };
    try {
        bytecode.compile(pack);
    } catch (const Error& error) {
        report(error.what());
    } catch (const fs::filesystem_error& error) {
        report("there is no temporary folder: " + error.code().message());
    }
    return bytecode.parts();
}

void take_bytecode_of(const fs::path& pack, const SuppliedTarget& target) try {
    const Pack earlier(pack);
    for (const LockedPackage& package : target.target.packages) {
        const std::string name =
            bytecode_part_name(store_anchor(package), {target.target, "/env", {}});
        const GivenBytecode given = bytecode_in(earlier);
        if (const auto part = decode_bytecode_part(given ? given(name) : "")) {
            store_bytecode_part(name, package, *part, target.supply);
        }
    }
} catch (const Error& error) {
    target.supply.reporter.detail(error.what());
}

GivenBytecode bytecode_in(const Pack& pack) {
    if (std::ranges::none_of(pack.members(), [](const PackMember& member) {
            return member.name.starts_with(bytecode_folder);
        })) {
        return {};
    }
    return [&pack](const std::string& name) {
        const auto member =
            std::ranges::find(pack.members(), bytecode_folder + name, &PackMember::name);
        return member == pack.members().end() ? std::string() : pack.unchecked_contents(*member);
    };
}

} // namespace lockstep::deploy
