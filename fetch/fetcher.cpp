#include "fetch/fetcher.hpp"

#include "base/os/threads.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/conda/channel.hpp"
#include "fetch/git/archive.hpp"
#include "fetch/git/location.hpp"
#include "fetch/http/urls.hpp"
#include "fetch/pypi/wheel_sources.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <mutex>

namespace lockstep::fetch {

namespace {

/// Requests for pages and metadata that may be under way at once.
constexpr std::size_t most_waiters = 48;

std::optional<Sha256> hash_in_fragment(std::string_view url) {
    const auto fragment = url.substr(std::min(without_fragment(url).size() + 1, url.size()));
    for (const auto field : split(fragment, '&')) {
        if (constexpr std::string_view name = "sha256="; field.starts_with(name)) {
            return Sha256::parse(field.substr(name.size()));
        }
    }
    return std::nullopt;
}

std::string without_final_slash(const std::string& url) {
    return url.substr(0, url.find_last_not_of('/') + 1);
}

/// The indexes and channels of all targets, by address.
class OpenSources {
public:
    OpenSources(const Services& services, Reporter& reporter)
        : services_(services), reporter_(reporter) {}

    const Services& services() const { return services_; }

    WheelSource& index(const std::string& source, const Address& address, SourceKind kind) {
        return *wheels_.get(source + " " + address.url, [&] {
            const auto open = kind == SourceKind::index ? open_simple_index : open_find_links;
            return open(services_, adopt(source, address));
        });
    }

    WheelSource& direct(const std::string& url, const Address& address, WheelSource* lister) {
        return *wheels_.get("@ " + url + " " + address.url, [&] {
            return open_direct_url(services_, adopt(url, address), hash_in_fragment(url), lister);
        });
    }

    Channel& channel(const std::string& source, const Address& address) {
        return *channels_.get(source + " " + address.url, [&] {
            return std::make_unique<Channel>(services_, source, adopt(source, address));
        });
    }

    /// A conda token is part of the path, so it goes back into the address that lacks it.
    void add_login(const std::string& url) {
        const std::string bare = services_.client.credentials().adopt("", url);
        if (const std::string plain = without_any_login(bare); plain != bare) {
            const std::lock_guard lock(mutex_);
            with_token_[without_final_slash(plain)] = without_final_slash(bare);
        }
    }

private:
    /// From here on only the client knows the address's credentials.
    Address adopt(const std::string& source, Address address) {
        const std::lock_guard lock(mutex_);
        if (const auto found = with_token_.find(without_final_slash(address.url));
            found != with_token_.end()) {
            address.url.replace(0, found->first.size(), found->second);
        }
        address.url = services_.client.credentials().adopt(address.source, address.url);
        reporter_.detail(fmt::format("`{}` is at {}, from {}", shown_url(source),
                                     shown_url(address.url), address.origin));
        return address;
    }

    const Services& services_;
    Reporter& reporter_;
    std::mutex mutex_;
    std::map<std::string, std::string> with_token_;
    OnceMap<std::unique_ptr<WheelSource>> wheels_;
    OnceMap<std::unique_ptr<Channel>> channels_;
};

class TargetSources final : public PackageSources, public GitSources {
public:
    TargetSources(OpenSources& open, Addresses addresses, const GitAccess& git)
        : open_(open), addresses_(std::move(addresses)), git_(git) {}

    WheelSource& index(const std::string& source) override {
        return *indexes_.get(source, [&] {
            const auto kind =
                source.starts_with(find_links_prefix) ? SourceKind::find_links : SourceKind::index;
            return &open_.index(source, addresses_.locate(source, kind), kind);
        });
    }

    Channel& channel(const std::string& source) override {
        return *channels_.get(source, [&] {
            return &open_.channel(source, addresses_.locate(source, SourceKind::channel));
        });
    }

    WheelSource& direct(const std::string& url) override {
        return *direct_urls_.get(url, [&] {
            const std::string location(without_fragment(url));
            const auto address = addresses_.locate_file(location);
            const auto lister = address.is_mirrored ? addresses_.index_holding(location) : "";
            return &open_.direct(url, address, lister.empty() ? nullptr : &index(lister));
        });
    }

    std::string source_of(const std::string& url) override { return addresses_.source_of(url); }

    void download(const FileRequest& request, DownloadObserver& observer) override {
        const Services& services = open_.services();
        Download download(services, request, observer);
        try {
            if (download.from_kept_file()) {
                download.finish();
                services.kept.remove(request.sha256);
                return;
            }
            if (!request.commit.empty()) {
                deliver_commit(download);
            } else if (is_in_channel(request)) {
                channel(request.source).deliver(download);
            } else {
                wheel_source(request).deliver(download);
            }
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot download `{}` for the package `{}`",
                                           printable(request.file), printable(request.package)));
        }
        download.finish();
    }

    bool is_local(const FileRequest& request) override {
        if (!request.commit.empty()) {
            const std::string mirrored = mirrored_archive(request.file);
            std::error_code absent;
            return open_.services().kept.find(request.sha256) ||
                   (is_file_url(mirrored) && fs::exists(file_url_path(mirrored), absent)) ||
                   GitRepository::is_at_hand(git_, repository_of(request.url), request.commit);
        }
        return open_.services().kept.find(request.sha256) ||
               (is_in_channel(request) ? channel(request.source).is_local()
                                       : wheel_source(request).is_local());
    }

    std::string public_url(const FileRequest& request) override {
        if (!request.url.empty()) {
            return addresses_.public_url(std::string(without_fragment(request.url)));
        }
        const auto base =
            is_in_channel(request) ? addresses_.public_channel_url(request.source) : "";
        return base.empty()
                   ? ""
                   : url_below(base, request.subdir + "/" + percent_encode(request.file, "+!"));
    }

    std::string locate(const std::string& url) override {
        return addresses_.locate_file(std::string(without_fragment(url))).url;
    }

    GitSources& git() override { return *this; }

    std::string resolve_commit(const std::string& url) override {
        return GitRepository(git_, repository_of(url)).resolve(git_location(url).ref);
    }

    FileIdentity identify_commit(const std::string& url, const std::string& commit) override {
        return archive_commit(git_, repository_of(url), commit, [](std::string_view) {});
    }

    fs::path commit_history(const std::string& url, const std::string& commit) override {
        GitRepository repository(git_, repository_of(url));
        repository.need_history(commit);
        return repository.folder();
    }

private:
    GitLocation git_location(const std::string& url) const {
        return GitLocation::parse(expand_address(url, git_.settings.variables));
    }

    /// Where the mirror of direct URLs would have a commit's archive; "" if there is no such
    /// mirror.
    std::string mirrored_archive(const std::string& file) const {
        const Address address = addresses_.locate_file("git:///" + percent_encode(file));
        return address.is_mirrored ? address.url : "";
    }

    /// The mirror of direct URLs holds files, so it moves no repository; a mirror by prefix does.
    std::string repository_of(const std::string& url) const {
        std::string repository = git_location(url).repository;
        const Address address = addresses_.locate_file(repository);
        const bool moves =
            address.is_mirrored && address.url != mirrored_archive(url_filename(repository));
        return moves ? address.url : repository;
    }

    void deliver_commit(Download& download) const {
        if (const std::string url = mirrored_archive(download.request().file); !url.empty()) {
            try {
                download.from(git_.credentials.adopt("", url));
                return;
            } catch (const Error& error) {
                if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::offline) {
                    throw;
                }
            }
        }
        download.from_git(git_, repository_of(download.request().url));
    }

    static bool is_in_channel(const FileRequest& request) {
        return request.url.empty() && !request.subdir.empty();
    }

    WheelSource& wheel_source(const FileRequest& request) {
        return request.url.empty() ? index(request.source) : direct(request.url);
    }

    OpenSources& open_;
    Addresses addresses_;
    const GitAccess& git_;
    OnceMap<WheelSource*> indexes_;
    OnceMap<WheelSource*> direct_urls_;
    OnceMap<Channel*> channels_;
};

} // namespace

} // namespace lockstep::fetch

namespace lockstep {

GitSources& PackageSources::git() {
    throw Error(ErrorCode::unsupported, "git repositories cannot be reached from here");
}

struct Fetcher::State {
    State(FetchSettings given, Reporter& reporter)
        : settings(std::move(given)), client(settings.variables, settings.offline, reporter),
          cache(settings.cache.fetched(), client, settings.refresh, reporter),
          open(services, reporter), git{settings, client.credentials(), reporter} {}

    const FetchSettings settings;
    fetch::MachineAddresses machine{settings};
    fetch::Client client;
    fetch::ReplyCache cache;
    fetch::KeptFiles kept{cache};
    fetch::RemoteFiles files{client, cache, kept};
    fetch::Services services{client, cache, kept, files, waiters, parsers};
    fetch::OpenSources open;
    fetch::GitAccess git;
    fetch::OnceMap<std::unique_ptr<fetch::TargetSources>> targets;
    // Last, so that their tasks end before anything that those use.
    WorkerPool waiters{fetch::most_waiters};
    WorkerPool parsers{usable_cores()};
};

Fetcher::Fetcher(FetchSettings settings, Reporter& reporter)
    : state_(std::make_unique<State>(std::move(settings), reporter)) {
    leave_room_for_libraries();
}

Fetcher::~Fetcher() {
    close();
}

void Fetcher::close() {
    state_->client.close();
    state_->waiters.close();
    state_->parsers.close();
}

PackageSources& Fetcher::sources(const std::map<std::string, std::string>& declared,
                                 const fs::path& project_dir) {
    std::string key = project_dir.string();
    for (const auto& [name, address] : declared) {
        key += fmt::format("\n{}\n{}", name, address);
    }
    return *state_->targets.get(key, [&] {
        return std::make_unique<fetch::TargetSources>(
            state_->open, fetch::Addresses(state_->machine, declared, project_dir), state_->git);
    });
}

void Fetcher::add_logins(const std::vector<std::string>& addresses) {
    for (std::string_view address : addresses) {
        address.remove_prefix(address.starts_with("git+") ? 4 : 0);
        try {
            state_->open.add_login(expand_address(address, state_->settings.variables));
        } catch (const Error& unset) {
            // That is no failure yet: the source may be mirrored, cached or never asked.
            state_->client.credentials().note_unset_login(
                address, fmt::format("{}; {}", unset.what(), unset.hint()));
        }
    }
}

} // namespace lockstep
