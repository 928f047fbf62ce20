#include "deploy/image/contents.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io/atomic.hpp"
#include "install/build/build_tree.hpp"
#include "install/build/shipping.hpp"
#include "install/build/source_tree.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/store/member_path.hpp"
#include "install/store/store.hpp"
#include "install/tree/bytecode.hpp"
#include "install/tree/directory_index.hpp"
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

void require_runnable_python(const TargetSpec& spec, const Variables& variables) {
    const Platform host = HostProbe(variables).basic_facts().platform;
    if (host != spec.facts.platform) {
        throw Error(ErrorCode::unsupported,
                    fmt::format("cannot compile the bytecode of target `{}`", spec.name),
                    {fmt::format("that runs its Python, which is for `{}`, and this is `{}`",
                                 to_string(spec.facts.platform), to_string(host))},
                    without_bytecode_hint);
    }
}

/// Installs the plan's Python without its packages, and gives the interpreter's path.
fs::path install_bare_python(const FilePlan& plan, const fs::path& folder) {
    make_directories(folder);
    FilePlan python{.layout = plan.layout, .packages = plan.packages};
    std::ranges::copy_if(plan.files, std::back_inserter(python.files),
                         [lead = plan.layout.site_packages + '/'](const PlannedFile& file) {
                             return !file.path.starts_with(lead) &&
                                    !file.path.starts_with("include/");
                         });
    python.folders = folders_of(python.files);
    Reporter silent;
    Linker(folder, LinkMode::automatic, silent).place(python, "");
    return folder / plan.layout.python;
}

FilePlan plan_image_bytecode(const FilePlan& plan, const TreeRequest& request,
                             const PackageSupply& supply) {
    const Store store(supply.cache);
    std::optional<EntryLock> lock;
    std::optional<AtomicFolder> scratch;
    const auto install_python = [&] {
        require_runnable_python(request.target.spec, supply.variables);
        const fs::path folder =
            lock.emplace(store, "python-" + unique_suffix(), supply.reporter).scratch();
        return install_bare_python(plan, scratch.emplace(folder).draft());
    };
    try {
        return plan_bytecode(plan, request, install_python, supply);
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

/// So that an image's records name a local source as the lock does, not by a path on this machine.
std::vector<StoredPackage> without_local_addresses(SuppliedPackages supplied) {
    for (StoredPackage& package : supplied.packages) {
        if (package.url.starts_with("file:") || package.url.starts_with('/')) {
            package.url.clear();
        }
    }
    return std::move(supplied.packages);
}

FilePlan plan_image(TreeRequest request, const PackageSupply& supply) {
    request.is_image = true;
    return plan_files(request, without_local_addresses(supply_for_others(request.target, supply)));
}

ImageMember measure_member(const FilePlan& plan, const PlannedFile& file) {
    ImageMember member{.plan = &plan, .file = &file};
    if (file.package != PlannedFile::no_package) {
        member.owner = plan.packages[file.package].locked;
    }
    if (file.kind == PlannedKind::stored) {
        member.size = file.source->size;
        member.sha256 = file.source->sha256;
    } else if (file.kind != PlannedKind::folder) {
        const FileIdentity written = identify_planned_file(plan, file);
        member.size = written.size;
        member.sha256 = written.sha256;
    }
    return member;
}

bool member_precedes(const ImageMember& a, const ImageMember& b) {
    return a.file->path < b.file->path;
}

void archive_file(const ImageMember& member, std::string name, TarWriter& tar, Reporter& reporter) {
    const PlannedFile& file = *member.file;
    tar.add({.name = std::move(name),
             .size = member.size,
             .mode = private_file_mode(file.executable),
             .modified = file.modified == fixed_time && file.path.ends_with(".py")
                             ? time_of_contents(member.sha256)
                             : file.modified});
    const FileIdentity archived =
        identify_planned_file(*member.plan, file, [&](std::string_view piece) {
            tar.write(piece);
            reporter.advance(piece.size());
        });
    if (archived.sha256 != member.sha256) {
        throw Error(ErrorCode::hash_mismatch,
                    fmt::format("`{}` has been changed in the cache", file.path), {},
                    "run `lockstep cache check`, then make the image again");
    }
}

} // namespace

ImageContents::ImageContents(const TreeRequest& request, const PackageSupply& supply)
    : plan_(plan_image(request, supply)) {
    for (const Diagnostic& warning : plan_.warnings) {
        supply.reporter.report(warning);
    }
    if (request.options.compile) {
        bytecode_ = plan_image_bytecode(plan_, request, supply);
    }
    add_members(plan_);
    add_members(bytecode_);

    Inventory inventory;
    inventory.reserve(members_.size());
    for (const ImageMember& member : members_) {
        inventory.push_back(
            inventory_entry(*member.plan, *member.file, member.size, member.sha256));
        file_count_ += member.file->kind == PlannedKind::folder ? 0 : 1;
    }
    digest_ = intact_tree_digest(inventory);
    std::vector<std::string> folders;
    std::ranges::set_union(plan_.folders, bytecode_.folders, std::back_inserter(folders));
    add_own_file(inventory_name, encode_inventory(inventory), false);
    add_own_file(directory_index_name, encode_directory_index(inventory, folders), false);
    for (auto& [name, text] : generation_files(request, plan_.find("bin/python") != nullptr)) {
        add_own_file(std::move(name), std::move(text), false);
    }
    for (auto& [path, text] : image_hook_files(request)) {
        add_own_file(std::move(path), std::move(text), false);
    }
}

void ImageContents::add_members(const FilePlan& plan) {
    const std::size_t before = members_.size();
    members_.resize(before + plan.files.size());
    parallel_for_in_runs(plan.files.size(), 64, [&](std::size_t i) {
        members_[before + i] = measure_member(plan, plan.files[i]);
    });
    std::inplace_merge(members_.begin(), members_.begin() + static_cast<std::ptrdiff_t>(before),
                       members_.end(), member_precedes);
}

void ImageContents::add_own_file(std::string name, std::string text, bool executable) {
    own_files_.push_back(std::make_unique<PlannedFile>(
        PlannedFile{.path = std::move(name), .executable = executable, .text = std::move(text)}));
    const ImageMember member = measure_member(plan_, *own_files_.back());
    members_.insert(std::ranges::lower_bound(members_, member, member_precedes), member);
}

TarEntry image_folder(std::string name, std::uint32_t mode) {
    return {.kind = TarEntry::Kind::folder,
            .name = std::move(name),
            .mode = mode,
            .modified = fixed_time};
}

void archive_members(const std::vector<ImageMember>& members, const std::string& lead,
                     TarWriter& tar, Reporter& reporter) {
    std::unordered_set<std::string_view> archived{""};
    for (const ImageMember& member : members) {
        check_interrupt();
        const PlannedFile& file = *member.file;
        std::vector<std::string_view> missing;
        for (std::string_view folder = file.kind == PlannedKind::folder ? file.path
                                                                        : folder_of(file.path);
             archived.insert(folder).second; folder = folder_of(folder)) {
            missing.insert(missing.begin(), folder);
        }
        for (const std::string_view folder : missing) {
            tar.add(image_folder(lead + std::string(folder)));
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

std::uint64_t total_size(const std::vector<ImageMember>& members) {
    std::uint64_t size = 0;
    for (const ImageMember& member : members) {
        size += member.size;
    }
    return size;
}

} // namespace lockstep::deploy
