#include "deploy/mirror/mirror.hpp"

#include "base/error.hpp"
#include "base/io/checksums.hpp"
#include "base/os/file_lock.hpp"
#include "base/os/file_system.hpp"
#include "base/text.hpp"
#include "deploy/mirror/pages.hpp"
#include "deploy/mirror/plan.hpp"
#include "deploy/pack/archives.hpp"
#include "deploy/supply/relays.hpp"
#include "fetch/pypi/wheel_metadata.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <ranges>

namespace lockstep::deploy {
namespace {

/// Files are written here, and renamed when they are whole.
constexpr std::string_view unfinished_folder = ".lockstep-unfinished";

fs::path mirror_draft(const fs::path& root) {
    return root / unfinished_folder / unique_suffix();
}

/// Leaves an equal file alone, so that clients' caches and rsync see no change.
void put_in_mirror(const fs::path& root, const std::string& path, std::string_view bytes) {
    if (read_file_if_present(root / path) != bytes) {
        AtomicFile file(mirror_draft(root));
        file.write(bytes);
        file.commit(root / path, Durability::durable);
    }
}

/// One writer's turn at a mirror. Clears away what a failure or a killed writer left.
class MirrorTurn {
public:
    MirrorTurn(const fs::path& root, Reporter& reporter)
        : lock_(FileLock::acquire(root / ".lockstep-writing", reporter)),
          unfinished_(root / unfinished_folder) {
        remove_tree(unfinished_);
        make_directories(unfinished_);
    }
    MirrorTurn(const MirrorTurn&) = delete;
    MirrorTurn& operator=(const MirrorTurn&) = delete;
    ~MirrorTurn() {
        try_remove_tree(unfinished_);
        lock_.release_and_remove();
    }

private:
    FileLock lock_;
    fs::path unfinished_;
};

/// Without a catalog nothing says what the pages in a folder hold, so they are not replaced.
MirrorCatalog read_catalog(const fs::path& root) {
    const fs::path path = root / catalog_name;
    if (const auto text = read_file_if_present(path)) {
        try {
            return parse_catalog(*text);
        } catch (const Error& error) {
            const Error wider = error.within(fmt::format("cannot read `{}`", path.string()));
            throw wider.with_hint(error.code() == ErrorCode::unsupported
                                      ? error.hint()
                                      : "restore that file, or mirror into a new folder");
        }
    }
    for (const char* area : {"simple", "indexes", "conda", "links", "files", "git"}) {
        if (path_exists(root / area)) {
            throw Error(ErrorCode::conflict,
                        fmt::format("`{}` is not a mirror that lockstep made", root.string()),
                        {fmt::format("it has `{}` but no `{}`", area, catalog_name)},
                        "name a new or empty folder");
        }
    }
    return {};
}

bool has_size(const fs::path& path, std::uint64_t size) {
    std::error_code absent;
    return fs::file_size(path, absent) == size;
}

/// Takes the files that are gone off the pages. Their pages are rewritten even if they end empty.
void forget_lost_files(const fs::path& root, MirrorCatalog& catalog, MirrorPlan& plan,
                       Reporter& reporter) {
    for (auto place = catalog.begin(); place != catalog.end();) {
        auto& [path, entry] = *place;
        if (!path_exists(root / (path + ".metadata"))) {
            entry.metadata_sha256.reset();
        }
        if (has_size(root / path, entry.size)) {
            ++place;
            continue;
        }
        if (!plan.files.contains(path)) {
            reporter.warning(
                fmt::format("the mirror's `{}` is gone or cut, so its pages drop it", path),
                "to get it back, run `lockstep mirror` with the lock that needs it");
        }
        for (std::string& folder : folders_listing(path, entry)) {
            plan.folders.insert(std::move(folder));
        }
        place = catalog.erase(place);
    }
}

void refuse_replacements(const fs::path& root, const MirrorCatalog& catalog,
                         const MirrorPlan& plan) {
    for (const auto& [path, wanted] : plan.files) {
        const auto known = catalog.find(path);
        if (known != catalog.end() && known->second.sha256 != wanted.entry.sha256) {
            throw Error(ErrorCode::conflict,
                        fmt::format("the mirror already has another `{}`", wanted.file().name),
                        {"the mirror's has the SHA-256 " + known->second.sha256.hex(),
                         "the lock's has " + wanted.entry.sha256.hex()},
                        fmt::format("mirror into a new folder or, if no lock needs the old file, "
                                    "delete `{}`",
                                    (root / path).string()));
        }
    }
}

/// The largest first.
std::vector<WantedFile> files_to_download(const fs::path& root, std::vector<WantedFile> files,
                                          Reporter& reporter) {
    const Progress progress(reporter, "checking", files.size(), Reporter::Unit::items);
    files = parallel_filter(std::move(files), [&](const WantedFile& wanted) {
        const fs::path path = root / wanted.path;
        const bool is_sound =
            has_size(path, wanted.entry.size) && Sha256::of_file(path) == wanted.entry.sha256;
        if (!is_sound && path_exists(path)) {
            reporter.note(fmt::format("the mirror's `{}` is damaged", wanted.path));
        }
        reporter.advance(1);
        return !is_sound;
    });
    std::ranges::stable_sort(files, std::greater<>(),
                             [](const auto& wanted) { return wanted.entry.size; });
    return files;
}

void download_into_mirror(const fs::path& root, const std::vector<WantedFile>& missing,
                          std::uint64_t bytes, LocalArchives& archives, Reporter& reporter) {
    require_space(root, {bytes, missing.size()}, "the mirror", "name a folder on a larger disk");
    const Progress progress(reporter, "downloading", bytes, Reporter::Unit::bytes);
    const auto download = [&](std::size_t i) {
        AtomicFile file(mirror_draft(root));
        ProgressObserver counter(reporter);
        CopyingObserver copier(file, counter);
        archives.obtain(missing[i], copier);
        file.commit(root / missing[i].path, Durability::durable);
    };
    parallel_for(missing.size(), download, downloads_at_once);
}

/// Adds what only the checked file can tell.
void complete_entry(const fs::path& root, WantedFile& wanted, const MirrorCatalog& catalog) {
    const std::string& path = wanted.path;
    if (wanted.package->kind() == PackageKind::conda) {
        const auto known = catalog.find(path);
        const Json md5 = known == catalog.end() ? Json() : known->second.record["md5"];
        wanted.entry.record.set("md5", md5.is_string() ? md5 : Json(md5_of_file(root / path)));
    } else if (wanted.package->kind() == PackageKind::wheel) {
        try {
            const std::string metadata =
                fetch::read_wheel_metadata(root / path, wanted.file().name);
            put_in_mirror(root, path + ".metadata", metadata);
            wanted.entry.metadata_sha256 = Sha256::of(metadata);
        } catch (const Error& error) {
            throw error.within(
                fmt::format("cannot mirror the metadata of `{}`", wanted.file().name));
        }
    }
}

/// A page that lists projects comes after theirs, and the catalog last.
void publish_pages(const fs::path& root, const MirrorCatalog& catalog, const MirrorPlan& plan) {
    std::vector<MirrorPage> pages = render_pages(catalog, plan.folders);
    std::ranges::stable_sort(pages, std::greater<>(),
                             [](const MirrorPage& page) { return page.path.size(); });
    for (const auto& [path, bytes] : pages) {
        put_in_mirror(root, path, bytes);
    }
    put_in_mirror(root, std::string(catalog_name), render_catalog(catalog));
}

} // namespace

MirrorSummary write_mirror(const fs::path& folder, const std::vector<SuppliedTarget>& targets,
                           bool dry_run) {
    const PackageSupply& supply = targets.front().supply;
    Reporter& reporter = supply.reporter;
    MirrorPlan plan = plan_mirror(targets);
    std::optional<MirrorTurn> turn;
    if (!dry_run) {
        turn.emplace(folder, reporter);
    }
    MirrorCatalog catalog = read_catalog(folder);
    forget_lost_files(folder, catalog, plan, reporter);
    refuse_replacements(folder, catalog, plan);
    const auto planned = std::views::values(plan.files);
    std::vector<WantedFile> files(planned.begin(), planned.end());
    const std::vector<WantedFile> missing = files_to_download(folder, files, reporter);
    const auto is_other = [&plan](const auto& file) { return !plan.files.contains(file.first); };
    MirrorSummary summary{.sources = plan.sources,
                          .files = files.size(),
                          .bytes = total_size(files),
                          .downloaded_files = missing.size(),
                          .downloaded_bytes = total_size(missing),
                          .other_files =
                              static_cast<std::size_t>(std::ranges::count_if(catalog, is_other)),
                          .left_out = {plan.left_out.begin(), plan.left_out.end()}};
    LocalArchives archives(supply.cache, reporter);
    if (supply.offline) {
        require_reachable(
            archives.lacking({missing.begin(), missing.end()}), "the mirror",
            "where there is a network, run this or `lockstep fetch --archives all`: the "
            "cache otherwise keeps installed packages only unpacked");
    }
    if (dry_run) {
        return summary;
    }
    if (!fs::exists(folder / catalog_name)) {
        // Marks the folder as a mirror for the run that resumes this one.
        put_in_mirror(folder, std::string(catalog_name), render_catalog({}));
    }
    download_into_mirror(folder, missing, summary.downloaded_bytes, archives, reporter);
    parallel_for(files.size(), [&](std::size_t i) { complete_entry(folder, files[i], catalog); });
    for (const WantedFile& wanted : files) {
        catalog[wanted.path] = wanted.entry;
    }
    publish_pages(folder, catalog, plan);
    return summary;
}

} // namespace lockstep::deploy
