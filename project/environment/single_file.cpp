#include "project/environment/single_file.hpp"

#include "base/interrupt.hpp"
#include "base/io/atomic.hpp"
#include "base/io/bytes.hpp"
#include "base/io/listing.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/os/file_system.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "deploy/pack/archives.hpp"
#include "deploy/pack/bytecode.hpp"
#include "deploy/pack/sources.hpp"
#include "install/build/backend.hpp"
#include "install/build/build_tree.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/node/storage.hpp"
#include "install/store/fetching.hpp"
#include "install/store/member_path.hpp"
#include "install/store/store.hpp"
#include "install/tree/activation.hpp"
#include "install/tree/linker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr const char* single_file_name = "environment.pack";
constexpr const char* package_rows_name = "packages.json";
constexpr std::string_view program_script = R"(#!/bin/sh
# Starts the program of this name from this machine's copy of the environment.
lockstep=${{LOCKSTEP_STAGED_BY:-}}
[ -x "$lockstep" ] || {{ IFS= read -r lockstep <{1}; }} 2>/dev/null
[ -x "$lockstep" ] || lockstep=$(command -v lockstep) || {{
    echo "error: \`${{0##*/}}\` needs lockstep to unpack its environment, and found none" >&2
    echo '  hint: put `lockstep` on `PATH`, or start the program with `lockstep run`' >&2
    exit 125
}}
exec "$lockstep" {2} enter {0}/bin/"${{0##*/}}" "$@"
)";

fs::path program_note(const Prefix& prefix) {
    return prefix.state() / "program";
}

TreeOptions as_tree(TreeOptions options) {
    options.single_file = false;
    return options;
}

/// Copies the wheels that were built for the target, and what is known of them, between two stores.
/// They stay in the user's cache, since a build can take hours.
void copy_built_wheels(const LockedTarget& target, const Cache& from, const Cache& to) {
    for (const LockedPackage* package : with_build_packages(target.packages)) {
        for (const std::string& name :
             package->is_source() ? names_in(from.store()) : std::vector<std::string>()) {
            if (name.starts_with(store_anchor(*package).hex()) && name.ends_with("-wheel") &&
                !path_exists(to.store() / name)) {
                make_directories(Store(to).work());
                const AtomicFolder draft(Store(to).work() / (name + '.' + unique_suffix()));
                std::error_code built_again_then;
                fs::copy(from.store() / name, draft.draft(), fs::copy_options::recursive,
                         built_again_then);
                fs::rename(draft.draft(), to.store() / name, built_again_then);
            }
        }
    }
}

/// Fills one generation's folder. Packages are unpacked only in `scratch`.
class SingleFileWriter {
public:
    SingleFileWriter(const TreeRequest& request, const PackageSupply& supply, fs::path scratch)
        : request_(request), supply_(supply), scratch_(std::move(scratch)),
          passing_(supply.cache.with_store(scratch_ / "store")), archived_(request.target) {
        std::erase_if(archived_.packages, [](const auto& package) { return package.is_source(); });
    }

    TreeSummary write(const fs::path& folder) {
        const fs::path archives = scratch_ / "archives.pack";
        const deploy::PackSummary fetched =
            deploy::write_pack(archives, {{archived_, supply_}}, false);
        deploy::ArchivesOfPack sources(archives, supply_.sources);
        const PackageSupply unpacking = supply_.with(passing_, sources);
        copy_built_wheels(request_.target, supply_.cache, passing_);
        const std::vector<StoredPackage> packages =
            supply_packages(request_.target, unpacking).packages;
        copy_built_wheels(request_.target, passing_, supply_.cache);
        const FilePlan plan = plan_files(
            {request_.target, request_.prefix, as_tree(request_.options), request_.link}, packages);
        for (const Diagnostic& warning : plan.warnings) {
            supply_.reporter.report(warning);
        }
        deploy::take_bytecode_of(request_.link / single_file_name, {request_.target, unpacking});
        std::vector<deploy::PackExtra> extras = deploy::bytecode_for_pack(
            {request_.target, unpacking}, [&] { return fs::path(archives); });
        add_packages(packages, extras);
        for (const StoredPackage& package : packages) {
            // This leaves room in `scratch` for a second pack.
            if (!package.locked->is_source() &&
                is_at_or_below(package.folder.native(), scratch_.native())) {
                try_remove_tree(package.folder);
            }
        }
        const deploy::PackSummary file = write_pack_in(folder, unpacking, extras);
        ::chmod((folder / single_file_name).c_str(), file_mode(false));
        write_pip_scripts(request_, folder);
        Inventory inventory = write_scripts(plan, folder);
        inventory.push_back({single_file_name, FoundEntry::Kind::file, false, file.bytes,
                             file.sha256, file.sha256});
        Linker(folder, LinkMode::copy, supply_.reporter).seal(inventory, {"bin"});
        return {.downloaded_packages = fetched.downloaded_packages,
                .downloaded_bytes = fetched.downloaded_bytes,
                .files = 1,
                .bytes = file.bytes};
    }

private:
    /// A pack's members are written side by side and read back, which would cost a file server
    /// thousands of trips. It gets a finished pack in one pass instead.
    deploy::PackSummary write_pack_in(const fs::path& folder, const PackageSupply& unpacking,
                                      const std::vector<deploy::PackExtra>& extras) const {
        const fs::path file = folder / single_file_name;
        const fs::path first = is_shared_file_system(folder) ? scratch_ / single_file_name : file;
        const deploy::PackSummary summary =
            deploy::write_pack(first, {{archived_, unpacking}}, false, false, extras);
        if (first != file) {
            require_space(folder, {summary.bytes, 1}, "the environment", "");
            AtomicFile copy(folder / unique_suffix(), file);
            read_in_pieces(File::open_to_read(first), [&copy](std::string_view piece) {
                check_interrupt();
                copy.write(piece);
            });
            copy.commit(file, Durability::durable);
        }
        return summary;
    }

    void add_packages(const std::vector<StoredPackage>& packages,
                      std::vector<deploy::PackExtra>& extras) const {
        Json::Array rows;
        for (const StoredPackage& package : packages) {
            std::string wheel;
            if (package.locked->is_source()) {
                const fs::path file = built_wheel_of(package, passing_);
                wheel = fmt::format("built/{}", file.filename().string());
                extras.push_back({wheel, file});
            }
            rows.emplace_back(Json::Object{
                {"url", package.url}, {"editable", package.editable}, {"wheel", wheel}});
        }
        extras.push_back({package_rows_name, scratch_ / package_rows_name});
        write_file(extras.back().file, Json(rows).dump());
    }

    /// They are hard links, so that together they take one inode.
    Inventory write_scripts(const FilePlan& plan, const fs::path& folder) const {
        const std::string script =
            fmt::format(program_script, shell_quote(request_.prefix.string()),
                        shell_quote(program_note(Prefix(request_.link)).string()), node_command);
        const OutputFolder out(folder);
        if (!out.try_make_folder("bin")) {
            out.fail("create the folder", "bin");
        }
        Inventory scripts;
        for (const PlannedFile& file : plan.files) {
            if (folder_of(file.path) != "bin" ||
                !(file.executable || file.kind == PlannedFile::Kind::symlink)) {
                continue;
            }
            if (scripts.empty() || ::linkat(out.descriptor(), scripts.front().path.c_str(),
                                            out.descriptor(), file.path.c_str(), 0) != 0) {
                Descriptor made =
                    out.try_create({out.descriptor(), file.path.c_str()}, file_mode(true));
                if (!made) {
                    out.fail("create", file.path);
                }
                out.write(made, script, file.path);
                out.finish(std::move(made), fixed_time, file.path);
            }
            scripts.push_back({file.path, FoundEntry::Kind::file, true, script.size(),
                               Sha256::of(script), Sha256::of(file.path)});
        }
        return scripts;
    }

    const TreeRequest& request_;
    const PackageSupply& supply_;
    fs::path scratch_;
    Cache passing_;
    LockedTarget archived_; ///< without its source packages
};

const deploy::PackMember& member_named(const deploy::Pack& pack, const std::string& name) {
    const auto* member =
        first_where(pack.members(), [&name](const auto& each) { return each.name == name; });
    if (member == nullptr) {
        throw Error(ErrorCode::hash_mismatch, fmt::format("it lacks `{}`", name));
    }
    return *member;
}

/// The section's packages, in the store of `supply`.
std::vector<StoredPackage> packages_in(const deploy::Pack& pack, const LockedTarget& target,
                                       const PackageSupply& supply) {
    std::string text;
    pack.read(member_named(pack, package_rows_name), [&text](auto piece) { text += piece; });
    const Json rows = Json::parse(text);
    auto locked = transformed(target.packages, [](const auto& package) { return &package; });
    if (target.libm) {
        locked.push_back(&*target.libm);
    }
    std::vector<const LockedPackage*> archived = locked;
    std::erase_if(archived, [](const LockedPackage* package) { return package->is_source(); });
    const auto stored = store_packages(archived, target.spec.name, supply).packages;
    auto next = stored.begin();
    std::vector<StoredPackage> packages;
    for (const LockedPackage* each : locked) {
        const LockedPackage& package = *each;
        const Json& row = rows.as_array().at(packages.size());
        StoredPackage& found =
            packages.emplace_back(package.is_source() ? StoredPackage() : *next++);
        if (package.is_source()) {
            const fs::path wheel = supply.cache.root() / row.at("wheel").as_string();
            make_directories(wheel.parent_path());
            const File file(wheel, O_WRONLY | O_CREAT | O_TRUNC);
            pack.read(member_named(pack, row.at("wheel").as_string()),
                      [&file](std::string_view piece) { file.write(piece); });
            found =
                store_wheel_of(package, wheel, store_anchor(package).hex() + "-unpacked", supply);
        }
        found.url = row.at("url").as_string();
        found.editable = row.at("editable").as_bool();
    }
    return packages;
}

} // namespace

InstallOutcome install_in_layout(const InstallRequest& request, const PackageSupply& supply,
                                 const std::optional<fs::path>& stage_folder) {
    if (!request.options.single_file) {
        return install_environment(request, supply);
    }
    // The next generation takes its archives from the last, also in a new cache or a moved project.
    const auto remember = [&supply](const fs::path& folder) {
        if (path_exists(folder / single_file_name)) {
            deploy::remember_pack(supply.cache, folder / single_file_name, supply.reporter);
        }
    };
    InstallRequest single = request;
    single.fill = [&](const TreeRequest& tree, const fs::path& folder) {
        if (const auto last = request.prefix.main().current()) {
            remember(request.prefix.folder(*last));
        }
        TreeSummary summary;
        // The archives, and their files, which are mostly over twice as large.
        std::uint64_t bytes = 0;
        for (const LockedPackage* package : locked_files(request.target)) {
            bytes += 3 * package->file()->size;
        }
        with_node_scratch(node_folders(stage_folder, supply.variables), bytes, supply.reporter,
                          [&](const fs::path& room) {
                              summary = SingleFileWriter(tree, supply, room).write(folder);
                          });
        return summary;
    };
    InstallOutcome outcome = install_environment(single, supply);
    remember(outcome.folder);
    note_program_for_scripts(request.prefix);
    return outcome;
}

void unpack_single_file(const fs::path& folder, const LockedTarget& target, const fs::path& link,
                        const Session& session) try {
    const fs::path file = folder / single_file_name;
    const deploy::Pack pack(file);
    const TreeOptions options = as_tree(read_generation_record(folder).value().options);
    const TemporaryDirectory cache(link.parent_path());
    Fetcher unused({.cache = Cache(cache.path()), .offline = true, .no_config = true},
                   session.reporter);
    deploy::ArchivesOfPack sources(file, unused.sources({}, {}, target.spec.manifest));
    // The generation's sync has given the warnings.
    Reporter silent;
    const PackageSupply supply{.cache = Cache(cache.path()),
                               .sources = sources,
                               .offline = true,
                               .reporter = silent,
                               .variables = without_active_environment(session.variables),
                               .system_python = options.system_python,
                               .choices = options.choices};
    install_environment({.target = target,
                         .prefix = Prefix(link),
                         .options = options,
                         .bytecode = deploy::bytecode_in(pack),
                         .fill =
                             [&](const TreeRequest& tree, const fs::path& destination) {
                                 return fill_tree(tree, packages_in(pack, target, supply),
                                                  destination, LinkMode::automatic, supply);
                             }},
                        supply);
} catch (const Error& error) {
    if (error.code() == ErrorCode::no_space || error.code() == ErrorCode::io ||
        error.code() == ErrorCode::process) {
        throw;
    }
    throw error.within(fmt::format("cannot unpack `{}`", (folder / single_file_name).string()))
        .with_hint("run `lockstep verify --repair`");
}

void note_program_for_scripts(const Prefix& prefix) try {
    const std::string line = program_path().string() + '\n';
    if (read_file_if_present(program_note(prefix)) != line) {
        write_file_atomically(program_note(prefix), line);
    }
} catch (const Error&) { // NOLINT(bugprone-empty-catch): the scripts then search PATH
}

} // namespace lockstep
