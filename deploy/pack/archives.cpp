#include "deploy/pack/archives.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "cache/shared.hpp"
#include "deploy/supply/relays.hpp"

#include <algorithm>

namespace lockstep::deploy {
namespace {

/// Nothing if the file cannot be opened.
std::optional<File> try_open_archive(const fs::path& path) try {
    return File::open_to_read(path);
} catch (const Error&) {
    return std::nullopt;
}

} // namespace

LocalArchives::LocalArchives(Cache cache, Reporter& reporter, const fs::path& also)
    : cache_(std::move(cache)), reporter_(reporter) {
    const auto try_add = [this](const auto& path_of_pack) {
        try {
            packs_.emplace_back(path_of_pack());
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): the file is gone, or is no pack
        }
    };
    try_add([&] { return also; });
    for (const std::string& name : names_in(cache_.known_packs())) {
        try_add([&] { return read_file(cache_.known_packs() / name); });
    }
}

bool LocalArchives::has(const Sha256& sha256) const {
    return path_exists(cache_.kept_file(sha256)) ||
           std::ranges::any_of(packs_,
                               [&](const Pack& pack) { return pack.find_file(sha256) != nullptr; });
}

std::vector<NeededPackage> LocalArchives::lacking(std::vector<NeededPackage> files) const {
    std::erase_if(files, [this](const NeededPackage& need) {
        const FileIdentity archive{need.file().hash(), need.file().size};
        return has(archive.sha256) ||
               std::ranges::any_of(cache_.shared(), [&](const Cache& shared) {
                   return has_shared_archive(shared, archive);
               });
    });
    return files;
}

void LocalArchives::obtain(PackageSources& sources, const FileRequest& request,
                           DownloadObserver& observer, bool keep) {
    if (deliver(request.sha256, observer)) {
        return;
    }
    const auto bring = [&](DownloadObserver& to) {
        if (!deliver_shared(request, to)) {
            sources.download(request, to);
            ++downloaded_files_;
            downloaded_bytes_ += request.size;
        }
    };
    if (keep) {
        make_directories(cache_.drafts());
        AtomicFile copy(cache_.drafts() / unique_suffix());
        CopyingObserver copier(copy, observer);
        bring(copier);
        copy.commit(cache_.kept_file(request.sha256));
    } else {
        bring(observer);
    }
}

bool LocalArchives::deliver_shared(const FileRequest& request, DownloadObserver& observer) const {
    for (const Cache& shared : cache_.shared()) {
        if (!path_exists(shared.kept_file(request.sha256))) {
            continue;
        }
        try {
            read_shared_archive(shared, {request.sha256, request.size},
                                [&observer](std::string_view piece) { observer.received(piece); });
            return true;
        } catch (const UnusableCopy& problem) {
            reporter_.note(problem.passed_over(shared, request.file));
            observer.restarted();
        }
    }
    return false;
}

bool LocalArchives::deliver(const Sha256& sha256, DownloadObserver& observer) const {
    const ByteSink sink = [&observer](std::string_view piece) { observer.received(piece); };
    if (const auto kept = try_open_archive(cache_.kept_file(sha256))) {
        if (identify(*kept, 0, kept->size(), sink).sha256 == sha256) {
            return true;
        }
        observer.restarted();
    }
    for (const Pack& pack : packs_) {
        const PackMember* member = pack.find_file(sha256);
        if (member == nullptr) {
            continue;
        }
        try {
            pack.read(*member, sink);
            return true;
        } catch (const Error& error) {
            if (error.code() != ErrorCode::hash_mismatch) {
                throw;
            }
            observer.restarted();
        }
    }
    return false;
}

void remember_pack(const Cache& cache, const fs::path& pack, Reporter& reporter) try {
    const fs::path known = cache.known_packs();
    for (const std::string& name : names_in(known)) {
        if (std::error_code absent;
            !fs::exists(read_file_if_present(known / name).value_or(""), absent)) {
            fs::remove(known / name, absent);
        }
    }
    make_directories(known);
    const std::string path = fs::absolute(pack).lexically_normal().string();
    write_file_atomically(known / Sha256::of(path).hex(), path);
} catch (const Error& error) {
    reporter.detail(std::string("the cache will not know of this pack: ") + error.what());
}

} // namespace lockstep::deploy
