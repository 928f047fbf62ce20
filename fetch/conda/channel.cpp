#include "fetch/conda/channel.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/conda/records.hpp"
#include "fetch/http/urls.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

CacheKey repodata_key(const std::string& url) {
    return {"repodata", without_secrets(url)};
}

bool is_found(const CacheEntry& entry) {
    return entry.status < 300;
}

} // namespace

void Channel::prefetch_records(const std::string& subdir, const std::string& name) {
    indexes_.prefetch(subdir, services_.waiters, [this, subdir] { index(subdir); });
    if (!name.empty()) {
        records_.prefetch(subdir + "/" + name, services_.parsers,
                          [this, subdir, name] { records(subdir, name); });
    }
}

std::span<const conda::Record> Channel::records(const std::string& subdir,
                                                const std::string& name) {
    return records_.get(subdir + "/" + name, [&] {
        auto json = records_json(subdir, name);
        try {
            return parse_records(std::move(json),
                                 {.name = name, .channel = name_, .subdir = subdir});
        } catch (const Error& error) {
            throw error.within(
                fmt::format("cannot read the repodata at `{}`", shown_url(subdir_url(subdir))));
        }
    });
}

std::string Channel::records_json(const std::string& subdir, const std::string& name) {
    auto json = index(subdir).records_json(name);
    if (!json) {
        json = mended_indexes_.get(subdir, [&] { return load_index(subdir, MaxAge::damaged); })
                   .records_json(name);
    }
    if (!json) {
        throw Error(ErrorCode::io,
                    fmt::format("the cache at `{}` does not give back what was written to it",
                                services_.cache.folder().string()),
                    {}, "set `LOCKSTEP_CACHE_DIR` to a folder on another disk");
    }
    return std::move(*json);
}

std::vector<std::string> Channel::names(const std::string& subdir) {
    return index(subdir).names();
}

const RepodataIndex& Channel::index(const std::string& subdir) {
    return indexes_.get(subdir, [&] { return load_index(subdir, MaxAge::declared); });
}

RepodataIndex Channel::load_index(const std::string& subdir, MaxAge max_age) {
    const auto plain_url = url_below(subdir_url(subdir), "repodata.json");
    const auto zstd_url = url_below(subdir_url(subdir), "repodata.json.zst");
    // While the plain form is fresh there is no need to ask for the other again.
    if (auto plain = services_.cache.find(repodata_key(plain_url), max_age);
        plain && is_found(*plain)) {
        return RepodataIndex(std::move(*plain));
    }
    if (auto packed = fetch_repodata(zstd_url, {403, 404, 410}, max_age); is_found(packed)) {
        return RepodataIndex(std::move(packed));
    }
    std::vector<int> absent{404, 410};
    if (address_.forbidden_means_absent) {
        absent.push_back(403);
    }
    if (auto plain = fetch_repodata(plain_url, absent, max_age); is_found(plain)) {
        return RepodataIndex(std::move(plain));
    }
    if (subdir == "noarch") {
        throw Error(
            ErrorCode::not_found,
            fmt::format("there is no conda channel at `{}`", shown_url(address_.url)),
            {"every channel has `noarch/repodata.json`, and this address has not",
             fmt::format("the address of `{}` comes from {}", shown_url(name_), address_.origin)},
            "check the channel's name and address");
    }
    return {};
}

CacheEntry Channel::fetch_repodata(const std::string& url, std::vector<int> absent,
                                   MaxAge max_age) {
    const bool is_packed = url_filename(url).ends_with(".zst");
    const Request request{.url = url,
                          .tolerated = std::move(absent),
                          .limit = limits::repodata,
                          .bulk = true,
                          .compressible = !is_packed};
    return services_.cache.fetch(
        repodata_key(url), request, max_age, [&](Response& response, const auto& bulk) {
            const auto unpacked =
                is_packed ? decompressing(response, "zstd", limits::repodata) : nullptr;
            return build_repodata_index(unpacked ? *unpacked : response, bulk());
        });
}

std::string Channel::subdir_url(const std::string& subdir) const {
    return url_below(address_.url, percent_encode(subdir) + "/");
}

std::string Channel::listed_url(const std::string& subdir, const std::string& filename) {
    auto base = subdir_url(subdir);
    if (!address_.is_mirrored && !index(subdir).base_url().empty()) {
        auto moved = resolve_url(base, index(subdir).base_url());
        if (is_local() || !is_file_url(moved)) {
            base = std::move(moved);
        }
    }
    return url_below(base, percent_encode(filename));
}

FileIdentity Channel::identity(const conda::Record& record) {
    if (record.sha256 && record.size) {
        return {*record.sha256, *record.size};
    }
    const auto url = listed_url(record.subdir, record.filename);
    return identities_.get(url, [&] {
        try {
            return services_.files.identity(
                {.filename = record.filename, .url = url, .sha256 = record.sha256});
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot learn the {} of `{}`",
                                           record.sha256 ? "size" : "hash", record.filename));
        }
    });
}

/// Repodata is read only for a file that is not in its usual place.
void Channel::deliver(Download& download) {
    const FileRequest& request = download.request();
    const auto usual = url_below(subdir_url(request.subdir), percent_encode(request.file));
    std::string listed = usual;
    try {
        download.from(usual);
        return;
    } catch (const Error& error) {
        if (error.code() == ErrorCode::not_found || error.code() == ErrorCode::unauthorized) {
            try {
                listed = listed_url(request.subdir, request.file);
            } catch (const Error&) {
                throw error;
            }
        }
        if (listed == usual) {
            throw;
        }
    }
    download.from(listed);
}

bool Channel::is_local() const {
    return is_file_url(address_.url);
}

} // namespace lockstep::fetch
