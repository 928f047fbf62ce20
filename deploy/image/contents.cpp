#include "deploy/image/contents.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "install/build/build_tree.hpp"
#include "install/build/shipping.hpp"
#include "install/build/source_tree.hpp"
#include "install/environment/generation.hpp"
#include "install/store/member_path.hpp"
#include "install/store/store.hpp"
#include "install/tree/bytecode.hpp"
#include "install/tree/directory_index.hpp"
#include "install/tree/link_scripts.hpp"
#include "install/tree/linker.hpp"
#include "platforms/probe/host.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <unordered_set>

namespace lockstep::deploy {
namespace {

using PlannedKind = PlannedFile::Kind;

constexpr const char* without_bytecode_hint =
    "make the image on a machine that fits the target, or leave bytecode out with `--no-compile`";

/// The plan's Python, installed without its packages in the cache's work folder on first use.
class ScratchPython {
public:
    ScratchPython(const FilePlan& plan, const TargetSpec& spec, const PackageSupply& supply)
        : plan_(plan), spec_(spec), supply_(supply), store_(supply.cache) {}

    fs::path install() {
        const Platform host = HostProbe(supply_.variables).basic_facts().platform;
        if (host != spec_.facts.platform) {
            throw Error(ErrorCode::unsupported,
                        fmt::format("cannot compile the bytecode of target `{}`", spec_.name),
                        {fmt::format("that runs its Python, which is for `{}`, and this is `{}`",
                                     to_string(spec_.facts.platform), to_string(host))},
                        without_bytecode_hint);
        }
        lock_.emplace(store_, "python-" + unique_suffix(), supply_.reporter);
        folder_ = lock_->scratch();
        make_directories(folder_);
        FilePlan python{.layout = plan_.layout, .packages = plan_.packages};
        std::ranges::copy_if(plan_.files, std::back_inserter(python.files),
                             [lead = plan_.layout.site_packages + '/'](const PlannedFile& file) {
                                 return !file.path.starts_with(lead) &&
                                        !file.path.starts_with("include/");
                             });
        python.folders = folders_of(python.files);
        Reporter silent;
        Linker(folder_, LinkMode::automatic, silent).place(python, "");
        return folder_ / plan_.layout.python;
    }

    ScratchPython(const ScratchPython&) = delete;
    ScratchPython& operator=(const ScratchPython&) = delete;
    ~ScratchPython() {
        if (std::error_code left_for_the_next_run; !folder_.empty()) {
            fs::remove_all(folder_, left_for_the_next_run);
        }
    }

private:
    const FilePlan& plan_;
    const TargetSpec& spec_;
    const PackageSupply& supply_;
    Store store_;
    std::optional<EntryLock> lock_;
    fs::path folder_;
};

FilePlan plan_image_bytecode(const FilePlan& plan, const TreeRequest& request,
                             const PackageSupply& supply) {
    ScratchPython python(plan, request.target.spec, supply);
    try {
        return plan_bytecode(plan, request.options, [&python] { return python.install(); }, supply);
    } catch (const Error& error) {
        throw error.code() == ErrorCode::process ? error.with_hint(without_bytecode_hint) : error;
    }
}

SuppliedPackages supply_for_others(const LockedTarget& target, PackageSupply supply) {
    const auto locate = [&supply](const std::string& url) { return supply.sources.locate(url); };
    for (const LocalPackage& local : local_packages(target)) {
        shipped_view(local_folder(*local.package, locate), {local}, supply.reporter);
    }
    supply.for_others = true;
    return supply_packages(target, supply);
}

/// Records then have a local source as the lock writes it, not as a path on this machine.
std::vector<StoredPackage> without_local_addresses(SuppliedPackages supplied) {
    for (StoredPackage& package : supplied.packages) {
        if (package.url.starts_with("file:") || package.url.starts_with('/')) {
            package.url.clear();
        }
    }
    return std::move(supplied.packages);
}

void refuse_link_scripts(const FilePlan& plan, const TargetSpec& spec, Reporter& reporter) {
    const auto scripts = allowed_link_scripts(plan, spec.environment.allow_link_scripts, reporter);
    if (!scripts.empty()) {
        throw Error(
            ErrorCode::unsupported,
            fmt::format("cannot run the link script of `{}`", scripts.front().package->name),
            {"it needs the environment at its final path, and an image is made without that"},
            "take the package out of `allow-link-scripts`, or build from a recipe: `lockstep "
            "export --format apptainer`");
    }
}

ImageContents::Member measure_member(const FilePlan& plan, const PlannedFile& file) {
    ImageContents::Member member{.plan = &plan, .file = &file};
    if (file.package != PlannedFile::no_package) {
        member.owner = plan.packages[file.package].locked;
    }
    if (file.kind == PlannedKind::stored) {
        member.size = file.source->size;
        member.sha256 = file.source->sha256;
    } else if (file.kind != PlannedKind::folder) {
        Sha256Hasher hasher;
        read_planned_file(plan.layout, plan.packages, file, [&](std::string_view piece) {
            hasher.update(piece);
            member.size += piece.size();
        });
        member.sha256 = hasher.finish();
    }
    return member;
}

bool member_precedes(const ImageContents::Member& a, const ImageContents::Member& b) {
    return a.file->path < b.file->path;
}

void archive_file(const ImageContents::Member& member, std::string name, TarWriter& tar,
                  Reporter& reporter) {
    const PlannedFile& file = *member.file;
    tar.add({.name = std::move(name),
             .size = member.size,
             .mode = private_file_mode(file.executable),
             .modified = file.modified == fixed_time && file.path.ends_with(".py")
                             ? time_of_contents(member.sha256)
                             : file.modified});
    Sha256Hasher hasher;
    read_planned_file(member.plan->layout, member.plan->packages, file,
                      [&](std::string_view piece) {
                          hasher.update(piece);
                          tar.write(piece);
                          reporter.advance(piece.size());
                      });
    if (hasher.finish() != member.sha256) {
        throw Error(ErrorCode::hash_mismatch,
                    fmt::format("`{}` has been changed in the cache", file.path), {},
                    "run `lockstep cache check`, then make the image again");
    }
}

} // namespace

ImageContents::ImageContents(const TreeRequest& request, const PackageSupply& supply)
    : plan_(
          plan_files(request, without_local_addresses(supply_for_others(request.target, supply)))) {
    for (const Diagnostic& warning : plan_.warnings) {
        supply.reporter.report(warning);
    }
    refuse_link_scripts(plan_, request.target.spec, supply.reporter);
    if (request.options.compile) {
        bytecode_ = plan_image_bytecode(plan_, request, supply);
    }
    add_members(plan_);
    add_members(bytecode_);

    Inventory inventory;
    inventory.reserve(members_.size());
    for (const Member& member : members_) {
        inventory.push_back(
            inventory_entry(*member.plan, *member.file, member.size, member.sha256));
        file_count_ += member.file->kind == PlannedKind::folder ? 0 : 1;
    }
    digest_ = intact_tree_digest(inventory);
    std::vector<std::string> folders;
    std::ranges::set_union(plan_.folders, bytecode_.folders, std::back_inserter(folders));
    add_own_file(inventory_name, encode_inventory(inventory), false);
    add_own_file(outline_name, encode_directory_index(inventory, folders), false);
    for (auto& [name, text] : generation_files(request, plan_.find("bin/python") != nullptr)) {
        add_own_file(std::move(name), std::move(text), false);
    }
}

void ImageContents::add_members(const FilePlan& plan) {
    const std::size_t before = members_.size();
    members_.resize(before + plan.files.size());
    parallel_runs(plan.files.size(), 64, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
            members_[before + i] = measure_member(plan, plan.files[i]);
        }
    });
    std::inplace_merge(members_.begin(), members_.begin() + static_cast<std::ptrdiff_t>(before),
                       members_.end(), member_precedes);
}

void ImageContents::add_own_file(std::string name, std::string text, bool executable) {
    own_files_.push_back(std::make_unique<PlannedFile>(
        PlannedFile{.path = std::move(name), .executable = executable, .text = std::move(text)}));
    const Member member = measure_member(plan_, *own_files_.back());
    members_.insert(std::ranges::lower_bound(members_, member, member_precedes), member);
}

void archive_members(const std::vector<ImageContents::Member>& members, const std::string& lead,
                     TarWriter& tar, Reporter& reporter) {
    std::unordered_set<std::string_view> archived{""};
    for (const ImageContents::Member& member : members) {
        check_interrupt();
        const PlannedFile& file = *member.file;
        std::vector<std::string_view> missing;
        for (std::string_view folder = file.kind == PlannedKind::folder ? file.path
                                                                        : folder_of(file.path);
             archived.insert(folder).second; folder = folder_of(folder)) {
            missing.insert(missing.begin(), folder);
        }
        for (const std::string_view folder : missing) {
            tar.add({.kind = TarEntry::Kind::folder,
                     .name = lead + std::string(folder),
                     .mode = 0755,
                     .modified = fixed_time});
        }
        if (file.kind == PlannedKind::symlink) {
            tar.add({.kind = TarEntry::Kind::symlink,
                     .name = lead + file.path,
                     .link_target = file.text,
                     .mode = 0777,
                     .modified = file.modified});
            reporter.advance(member.size);
        } else if (file.kind != PlannedKind::folder) {
            archive_file(member, lead + file.path, tar, reporter);
        }
    }
}

std::uint64_t total_size(const std::vector<ImageContents::Member>& members) {
    std::uint64_t size = 0;
    for (const ImageContents::Member& member : members) {
        size += member.size;
    }
    return size;
}

} // namespace lockstep::deploy
