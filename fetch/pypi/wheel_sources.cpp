#include "fetch/pypi/wheel_sources.hpp"

#include "base/os/heap.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/http/urls.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

std::string listing_key(const std::string& project, MaxAge max_age) {
    return fmt::format("{} {}", project, static_cast<int>(max_age));
}

/// Otherwise a package could have any variable of the user's sent to a server of its choice.
pypi::Metadata without_variables(pypi::Metadata metadata) {
    for (auto& requirement : metadata.requires_dist) {
        requirement.url = replace_all(requirement.url, "${", "%24%7B");
    }
    return metadata;
}

} // namespace

void WheelSource::prefetch_files(const std::string& project) {
    listings_.prefetch(listing_key(project, MaxAge::declared), pool(may_wait(project)),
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
    return listing(project, MaxAge::declared).files;
}

const Listing& WheelSource::listing(const std::string& project, MaxAge max_age) {
    return listings_.get(listing_key(project, max_age), [&] { return list(project, max_age); });
}

bool WheelSource::has_cheap_metadata(const pypi::IndexFile& wheel) {
    // Nearly every server honours ranges; only with a large file is it too costly to be wrong.
    constexpr std::uint64_t large = 50'000'000;
    return wheel.has_metadata || wheel.size.value_or(0) < large;
}

void WheelSource::prefetch_metadata(const pypi::IndexFile& wheel) {
    metadata_.prefetch(wheel.url, pool(!services_.files.has_metadata(wheel)),
                       [this, wheel] { metadata(wheel); });
}

const pypi::Metadata& WheelSource::metadata(const pypi::IndexFile& wheel) {
    return metadata_.get(wheel.url, [&] {
        try {
            return without_variables(pypi::Metadata::parse(read_metadata(wheel)));
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot read the metadata of `{}`", wheel.filename));
        }
    });
}

void WheelSource::prefetch_identity(const pypi::IndexFile& file) {
    if (!file.sha256 || !file.size) {
        identities_.prefetch(file.url, services_.waiters, [this, file] { identity(file); });
    }
}

FileIdentity WheelSource::identity(const pypi::IndexFile& file) {
    return identities_.get(file.url, [&] {
        try {
            return read_identity(file);
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot learn the {} of `{}`",
                                           file.sha256 ? "size" : "hash", file.filename));
        }
    });
}

std::string WheelSource::read_metadata(const pypi::IndexFile& wheel) {
    return services_.files.metadata(wheel);
}

FileIdentity WheelSource::read_identity(const pypi::IndexFile& file) {
    return services_.files.identity(file);
}

std::string WheelSource::url_of(const std::string& project, const std::string& filename) {
    const Listing& known = listing(project, MaxAge::any);
    const auto* file = (known.is_current ? known : listing(project, MaxAge::none)).find(filename);
    return file ? file->url : "";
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
    if (const auto* file = listing(project, MaxAge::any).find(request.file)) {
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

Listing read_local_source(const Address& address) {
    auto listing = read_local_listing(file_url_path(address.url), false);
    if (!listing.exists) {
        throw Error(ErrorCode::not_found,
                    fmt::format("`{}` does not exist", shown_url(address.url)),
                    {fmt::format("{} names it as a source of packages", address.origin)});
    }
    return listing;
}

void follow_mirror(const Address& address, Listing& listing) {
    if (!address.is_mirrored) {
        return;
    }
    for (const auto& home : address.homes) {
        const auto host = UrlParts::of(home).host;
        for (auto& file : listing.files) {
            const auto path = file.url.find(host) == std::string::npos ? std::nullopt
                                                                       : path_below(home, file.url);
            if (path && !path_below(address.url, file.url)) {
                file.url = url_below(address.url, *path);
            }
        }
    }
}

Listing select_project(const Listing& all, const std::string& project) {
    Listing selected{.exists = all.exists, .is_current = all.is_current};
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
