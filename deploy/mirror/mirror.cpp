#include "deploy/mirror/mirror.hpp"

#include "base/error.hpp"
#include "base/io/checksums.hpp"
#include "base/os/file_lock.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "deploy/mirror/pages.hpp"
#include "deploy/mirror/plan.hpp"
#include "deploy/pack/archives.hpp"
#include "deploy/supply/relays.hpp"
#include "fetch/pypi/wheel_reader.hpp"
#include "install/store/space.hpp"
#include "install/store/supply.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

using Wanted = std::vector<decltype(MirrorPlan::files)::value_type*>;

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
Wanted files_to_download(const fs::path& root, Wanted files, Reporter& reporter) {
    const Progress progress(reporter, "checking", files.size(), Reporter::Unit::items);
    parallel_for(files.size(), [&](std::size_t i) {
        const fs::path path = root / files[i]->first;
        const CatalogEntry& entry = files[i]->second.entry;
        if (has_size(path, entry.size) && Sha256::of_file(path) == entry.sha256) {
            files[i] = nullptr;
        } else if (path_exists(path)) {
            reporter.note(fmt::format("the mirror's `{}` is damaged", files[i]->first));
        }
        reporter.advance(1);
    });
    std::erase(files, nullptr);
    std::stable_sort(files.begin(), files.end(), [](const auto* a, const auto* b) {
        return a->second.entry.size > b->second.entry.size;
    });
    return files;
}

void require_at_hand(const Wanted& missing, const LocalArchives& archives) {
    std::vector<NeededPackage> absent;
    for (const auto* file : missing) {
        if (!archives.has(file->second.entry.sha256)) {
            absent.push_back(file->second);
        }
    }
    require_reachable(absent, "the mirror",
                      "where there is a network, run this or `lockstep fetch --archives all`: the "
                      "cache otherwise keeps installed packages only unpacked");
}

void download_into_mirror(const fs::path& root, const Wanted& missing, std::uint64_t bytes,
                          const LocalArchives& archives, Reporter& reporter) {
    constexpr std::size_t downloads_at_once = 8;
    require_space(root, {bytes, missing.size()}, "the mirror", "name a folder on a larger disk");
    const Progress progress(reporter, "downloading", bytes, Reporter::Unit::bytes);
    parallel_for(
        missing.size(),
        [&](std::size_t i) {
            const auto& [path, wanted] = *missing[i];
            AtomicFile file(mirror_draft(root));
            ProgressObserver counter(reporter);
            CopyingObserver copier(file, counter);
            if (!archives.deliver(wanted.entry.sha256, copier)) {
                wanted.owner->supply.sources.download(file_request(*wanted.package), copier);
            }
            file.commit(root / path, Durability::durable);
        },
        downloads_at_once);
}

/// Adds what only the checked file can tell.
void complete_entry(const fs::path& root, const std::string& path, WantedFile& wanted,
                    const MirrorCatalog& catalog) {
    if (wanted.package->kind() == PackageKind::conda) {
        const auto known = catalog.find(path);
        const Json md5 = known == catalog.end() ? Json() : known->second.record["md5"];
        wanted.entry.record.set("md5", md5.is_string() ? md5 : Json(md5_of_file(root / path)));
    } else if (wanted.package->kind() == PackageKind::wheel) {
        try {
            const std::string metadata =
                fetch::read_whole_wheel_metadata(root / path, wanted.file().name);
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

MirrorSummary summary_of(const MirrorPlan& plan, const MirrorCatalog& catalog,
                         const Wanted& missing) {
    MirrorSummary summary{.sources = plan.sources,
                          .files = plan.files.size(),
                          .downloaded_files = missing.size(),
                          .left_out = {plan.left_out.begin(), plan.left_out.end()}};
    for (const auto& [path, wanted] : plan.files) {
        summary.bytes += wanted.entry.size;
    }
    for (const auto* file : missing) {
        summary.downloaded_bytes += file->second.entry.size;
    }
    for (const auto& [path, entry] : catalog) {
        summary.other_files += plan.files.contains(path) ? 0 : 1;
    }
    return summary;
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
    Wanted files;
    for (auto& file : plan.files) {
        files.push_back(&file);
    }
    const Wanted missing = files_to_download(folder, files, reporter);
    MirrorSummary summary = summary_of(plan, catalog, missing);
    const LocalArchives archives(supply.cache);
    if (supply.offline) {
        require_at_hand(missing, archives);
    }
    if (dry_run) {
        return summary;
    }
    if (!fs::exists(folder / catalog_name)) {
        // Marks the folder as a mirror for the run that resumes this one.
        put_in_mirror(folder, std::string(catalog_name), render_catalog({}));
    }
    download_into_mirror(folder, missing, summary.downloaded_bytes, archives, reporter);
    parallel_for(files.size(), [&](std::size_t i) {
        complete_entry(folder, files[i]->first, files[i]->second, catalog);
    });
    for (const auto& [path, wanted] : plan.files) {
        catalog[path] = wanted.entry;
    }
    publish_pages(folder, catalog, plan);
    return summary;
}

} // namespace lockstep::deploy
