#include "fetch/pypi/wheel_sources.hpp"

#include "base/os/heap.hpp"
#include "base/text.hpp"
#include "fetch/config/builtin_sources.hpp"
#include "fetch/pypi/wheel_metadata.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

void WheelSource::prefetch_files(const std::string& project) {
    lists_.prefetch(key_by_age(project, MaxAge::declared), pool(may_wait(project)),
                    [this, project] { load(project); });
}

void WheelSource::prefetch_fitting_files(const std::string& project, const Tags& tags) {
    const bool waits = may_wait(project);
    fitting_.prefetch(project + " " + tags->id(), pool(waits), [this, project, tags, waits] {
        if (!waits) {
            prefer_huge_pages();
        }
        fitting_files(project, tags);
    });
}

std::span<const pypi::IndexFile> WheelSource::fitting_files(const std::string& project,
                                                            const Tags& tags) {
    const auto& fitting =
        fitting_.get(project + " " + tags->id(), [&] { return list_fitting(project, *tags); });
    return fitting ? std::span(fitting->files) : files(project);
}

std::span<const pypi::IndexFile> WheelSource::files(const std::string& project) {
    return file_list(project, MaxAge::declared).files;
}

const FileList& WheelSource::file_list(const std::string& project, MaxAge max_age) {
    return lists_.get(key_by_age(project, max_age), [&] { return list(project, max_age); });
}

bool WheelSource::has_cheap_metadata(const pypi::IndexFile& wheel) {
    // Nearly every server honours ranges; only with a large file is it too costly to be wrong.
    constexpr std::uint64_t large = 50'000'000;
    return wheel.has_metadata || wheel.size.value_or(0) < large;
}

void WheelSource::prefetch_metadata(const pypi::IndexFile& wheel) {
    metadata_.prefetch(wheel.url.reveal(), pool(!is_metadata_cached(services_, wheel)),
                       [this, wheel] { metadata(wheel); });
}

const pypi::Metadata& WheelSource::metadata(const pypi::IndexFile& wheel) {
    return metadata_.get(wheel.url.reveal(), [&] {
        try {
            auto metadata = pypi::Metadata::parse(read_metadata(wheel));
            pypi::disarm_variables(metadata.requires_dist);
            return metadata;
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot read the metadata of `{}`", wheel.filename));
        }
    });
}

void WheelSource::prefetch_identity(const pypi::IndexFile& file) {
    if (!file.sha256 || !file.size) {
        identities_.prefetch(file.url.reveal(), services_.waiters,
                             [this, file] { identity(file); });
    }
}

FileIdentity WheelSource::identity(const pypi::IndexFile& file) {
    return identities_.get(file.url.reveal(), [&] {
        try {
            return read_identity(file);
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot learn the {} of `{}`",
                                           file.sha256 ? "size" : "hash", file.filename));
        }
    });
}

std::string WheelSource::read_metadata(const pypi::IndexFile& wheel) {
    return fetch_wheel_metadata(services_, wheel);
}

FileIdentity WheelSource::read_identity(const pypi::IndexFile& file) {
    return services_.files.identity(file);
}

Url WheelSource::url_of(const std::string& project, const std::string& filename) {
    const FileList& known = file_list(project, MaxAge::any);
    const auto* file = (known.is_current ? known : file_list(project, MaxAge::none)).find(filename);
    return file ? file->url : Url();
}

bool WheelSource::is_listed_otherwise(const std::string& project, const pypi::IndexFile& file) try {
    return url_of(project, file.filename) != file.url;
} catch (const Error&) {
    return false;
}

/// A cached page of any age is tried first: the hash, not the page, says whether a file is right.
void WheelSource::deliver(Download& download) {
    const FileRequest& request = download.request();
    const auto project = pypi::normalize_name(request.package);
    if (const auto* file = file_list(project, MaxAge::any).find(request.file)) {
        try {
            download.from(file->url);
            return;
        } catch (const Error& error) {
            if (!may_be_elsewhere(error) || !is_listed_otherwise(project, *file)) {
                throw;
            }
        }
    }
    const auto url = url_of(project, request.file);
    if (url.empty()) {
        throw Error(
            ErrorCode::not_found, fmt::format("{} does not list it", description()), {},
            fmt::format("it may have been withdrawn, or the mirror may lack it; try another "
                        "mirror, or run `lockstep lock --upgrade-package {}`",
                        printable(project)));
    }
    download.from(url);
}

FileList WheelSource::read_local_source() const {
    auto files = read_local_files(address_.url.file_path(), false);
    if (!files.exists) {
        throw Error(ErrorCode::not_found, fmt::format("`{}` does not exist", address_.url),
                    {fmt::format("{} names it as a source of packages", address_.origin)});
    }
    return files;
}

FileList WheelSource::follow_mirror(FileList files) const {
    if (!address_.is_mirrored) {
        return files;
    }
    const auto move_links = [&](const Url& home, const Url& mirror) {
        const std::string host = home.host();
        for (auto& file : files.files) {
            const bool may_be_home = file.url.reveal().find(host) != std::string::npos;
            const auto path = may_be_home ? file.url.path_below(home) : std::nullopt;
            if (path && !file.url.path_below(mirror)) {
                file.url = mirror / *path;
            }
        }
    };
    for (const Url& home : address_.homes) {
        const std::string variant = builtin_source_holding(home).value_or(BuiltinSource()).variant;
        const auto family_home = above_variant(home, variant);
        const auto family_mirror = above_variant(address_.url, variant);
        if (address_.mirrors_parent && family_home && family_mirror) {
            move_links(*family_home, *family_mirror);
        } else {
            move_links(home, address_.url);
        }
    }
    return files;
}

FileList select_project(const FileList& all, const std::string& project) {
    FileList selected{.exists = all.exists, .is_current = all.is_current};
    for (const auto& file : all.files) {
        const auto name = std::string_view(file.filename).substr(0, file.filename.find('-'));
        if (file.filename.ends_with(".whl")
                ? pypi::normalize_name(name) == project
                : pypi::sdist_version(file.filename, project).has_value()) {
            selected.files.push_back(file);
        }
    }
    return selected;
}

} // namespace lockstep::fetch
