#include "fetch/conda/channel.hpp"

#include "base/text.hpp"
#include "fetch/conda/records.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

CacheKey repodata_key(const Url& url) {
    return {ReplyKind::repodata, url.without_access().reveal()};
}

} // namespace

void Channel::prefetch_records(const std::string& subdir, const std::string& name) {
    shards_.prefetch(subdir, services_.waiters, [this, subdir] {
        if (shards(subdir) == nullptr) {
            index(subdir);
        }
    });
    if (name.empty()) {
        const std::lock_guard lock(mutex_);
        subdirs_.insert(subdir);
        return;
    }
    records_.prefetch(subdir + "/" + name, services_.parsers, [this, subdir, name] {
        if (const Shards* sharded = shards(subdir);
            sharded == nullptr || !sharded->needs_request(name)) {
            records(subdir, name);
        } else {
            requests_.prefetch(subdir + "/" + name, services_.waiters,
                               [this, subdir, name] { records(subdir, name); });
        }
    });
}

std::span<const conda::Record> Channel::records(const std::string& subdir,
                                                const std::string& name) {
    return records_.get(subdir + "/" + name, [&] {
        const Shards* sharded = shards(subdir);
        auto shard = sharded != nullptr ? sharded->read(name) : std::nullopt;
        auto json = shard ? std::move(shard->json) : records_json(subdir, name);
        if (sharded != nullptr && !shard && json == "{}") {
            throw Error(ErrorCode::invalid_source,
                        fmt::format("the shard of `{}` at `{}` is missing or damaged", name,
                                    subdir_url(subdir)),
                        {"the whole repodata does not list that package either"},
                        "try again later, or tell whoever keeps the channel");
        }
        auto parsed = parse(std::move(json), subdir, name);
        if (shard && shard->was_downloaded) {
            prefetch_needs(parsed);
        }
        return parsed;
    });
}

std::span<const conda::Record> Channel::records_in_full(const std::string& subdir,
                                                        const std::string& name) {
    const auto usual = records(subdir, name);
    const auto& merged = records_in_full_.get(subdir + "/" + name, [&] {
        const Shards* sharded = shards(subdir);
        const auto shard = sharded != nullptr ? sharded->read(name) : std::nullopt;
        std::string json = shard ? records_json_if_any(subdir, name) : "{}";
        if (json == "{}") {
            return std::vector<conda::Record>();
        }
        // The shard comes last, so that its word counts for a file that both list.
        if (shard->json != "{}") {
            json.replace(json.size() - 1, 1, "," + shard->json.substr(1));
        }
        return parse(std::move(json), subdir, name);
    });
    return merged.empty() ? usual : merged;
}

bool Channel::has_removed(const std::string& subdir, const std::string& name,
                          const std::string& filename) {
    const Shards* sharded = shards(subdir);
    auto shard = sharded != nullptr ? sharded->read(name) : std::nullopt;
    return (shard && marks_as_removed(std::move(shard->json), name, filename)) ||
           marks_as_removed(records_json_if_any(subdir, name), name, filename);
}

std::string Channel::records_json_if_any(const std::string& subdir, const std::string& name) try {
    return records_json(subdir, name);
} catch (const Error& error) {
    if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::offline) {
        throw error.within(fmt::format("cannot tell whether the shards at `{}` lag behind on `{}`",
                                       subdir_url(subdir), name));
    }
    services_.reporter.detail(
        fmt::format("the shard of `{}` was not checked: {}", name, error.what()));
    return "{}";
}

std::vector<conda::Record> Channel::parse(std::string json, const std::string& subdir,
                                          const std::string& name) const try {
    return parse_records(std::move(json), {.name = name, .channel = name_, .subdir = subdir});
} catch (const Error& error) {
    throw error.within(fmt::format("cannot read the repodata at `{}`", subdir_url(subdir)));
}

/// Each level of dependencies costs a round trip, so the shards that the newest version needs are
/// asked for before the solver knows whether it wants that version.
void Channel::prefetch_needs(std::span<const conda::Record> records) {
    const auto newest = std::max_element(records.begin(), records.end(),
                                         [](auto& a, auto& b) { return a.version < b.version; });
    std::set<std::string> needs;
    for (const conda::Record& record : records) {
        if (record.version == newest->version) {
            for (const std::string& spec : record.depends) {
                needs.insert(conda::leading_name(spec));
            }
        }
    }
    std::unique_lock lock(mutex_);
    const std::set<std::string> subdirs = subdirs_;
    lock.unlock();
    for (const std::string& name : needs) {
        for (const std::string& subdir : subdirs) {
            prefetch_records(subdir, name);
        }
    }
}

bool Channel::has_whole_repodata(const std::string& subdir) try {
    return index(subdir).exists();
} catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) {
        throw;
    }
    return false;
}

const Shards* Channel::shards(const std::string& subdir) {
    const auto& sharded = shards_.get(subdir, [&]() -> std::optional<Shards> {
        const Url url = subdir_url(subdir);
        if (!is_local() && lacked_shards_lately(services_.replies, url) &&
            has_whole_repodata(subdir)) {
            return std::nullopt;
        }
        try {
            return Shards::open(services_, url, address_.is_mirrored);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::invalid_source || !has_whole_repodata(subdir)) {
                throw;
            }
            return std::nullopt;
        }
    });
    return sharded ? &*sharded : nullptr;
}

std::string Channel::records_json(const std::string& subdir, const std::string& name) {
    auto json = index(subdir).records_json(name);
    if (!json) {
        json = index(subdir, MaxAge::damaged).records_json(name);
    }
    if (!json) {
        throw Error(ErrorCode::io,
                    fmt::format("the cache at `{}` does not give back what was written to it",
                                services_.settings.cache.fetched().string()),
                    {}, "set `LOCKSTEP_CACHE_DIR` to a folder on another disk");
    }
    return std::move(*json);
}

std::vector<std::string> Channel::names(const std::string& subdir) {
    const Shards* sharded = shards(subdir);
    return sharded != nullptr ? sharded->index().names() : index(subdir).names();
}

const RepodataIndex& Channel::index(const std::string& subdir, MaxAge max_age) {
    return indexes_.get(key_by_age(subdir, max_age), [&] { return load_index(subdir, max_age); });
}

RepodataIndex Channel::load_index(const std::string& subdir, MaxAge max_age) {
    const auto plain_url = subdir_url(subdir) / "repodata.json";
    const auto zstd_url = subdir_url(subdir) / "repodata.json.zst";
    // While the plain form is fresh there is no need to ask for the other again.
    if (auto plain = services_.replies.find(repodata_key(plain_url), max_age);
        plain && plain->is_found()) {
        return RepodataIndex(std::move(*plain));
    }
    if (auto zstd = fetch_repodata(zstd_url, {403, 404, 410}, max_age); zstd.is_found()) {
        return RepodataIndex(std::move(zstd));
    }
    std::vector<int> absent{404, 410};
    if (address_.forbidden_means_absent) {
        absent.push_back(403);
    }
    if (auto plain = fetch_repodata(plain_url, absent, max_age); plain.is_found()) {
        return RepodataIndex(std::move(plain));
    }
    if (subdir == "noarch") {
        throw Error(ErrorCode::not_found,
                    fmt::format("there is no conda channel at `{}`", address_.url),
                    {"every channel has `noarch/repodata.json`, and this address has not",
                     fmt::format("the address of `{}` comes from {}", Url(name_), address_.origin)},
                    "check the channel's name and address");
    }
    return {};
}

CacheEntry Channel::fetch_repodata(const Url& url, std::vector<int> absent, MaxAge max_age) {
    const bool is_zstd = url.filename().ends_with(".zst");
    const HttpRequest request{.url = url,
                              .tolerated = std::move(absent),
                              .limit = limits::repodata,
                              .bulk = true,
                              .compressible = !is_zstd};
    return services_.replies.fetch(repodata_key(url), request, max_age,
                                   [&](Response& response, const auto& bulk) {
                                       if (!is_zstd) {
                                           return build_repodata_index(response, bulk());
                                       }
                                       DecompressedReply json(response, "zstd", limits::repodata);
                                       return build_repodata_index(json, bulk());
                                   });
}

Url Channel::subdir_url(const std::string& subdir) const {
    return address_.url / (percent_encode(subdir) + "/");
}

Url Channel::listed_url(const std::string& subdir, const std::string& filename) {
    auto base = subdir_url(subdir);
    if (!address_.is_mirrored) {
        const Shards* sharded = shards(subdir);
        const std::string& written =
            sharded != nullptr ? sharded->index().base_url() : index(subdir).base_url();
        auto moved = written.empty() ? base : base.resolve(written);
        if (is_local() || !moved.is_file()) {
            base = std::move(moved);
        }
    }
    return base / percent_encode(filename);
}

FileIdentity Channel::identity(const conda::Record& record) {
    if (record.sha256 && record.size) {
        return {*record.sha256, *record.size};
    }
    const auto url = listed_url(record.subdir, record.filename);
    return identities_.get(url.reveal(), [&] {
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
    const auto usual = subdir_url(request.subdir) / percent_encode(request.file);
    Url listed = usual;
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

} // namespace lockstep::fetch
