#include "fetch/fetcher.hpp"

#include "base/lists.hpp"
#include "base/os/threads.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "fetch/conda/channel.hpp"
#include "fetch/git/archive.hpp"
#include "fetch/git/location.hpp"
#include "fetch/pypi/wheel_sources.hpp"
#include "fetch/routes.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <mutex>

namespace lockstep::fetch {

namespace {

std::optional<Sha256> hash_in_fragment(const Url& url) {
    std::string_view fragment = UrlParts::of(url.reveal()).fragment;
    take_field(fragment, '#');
    for (const auto field : split(fragment, '&')) {
        if (constexpr std::string_view name = "sha256="; field.starts_with(name)) {
            return Sha256::parse(field.substr(name.size()));
        }
    }
    return std::nullopt;
}

SourceKind kind_of_index(const std::string& source) {
    return source.starts_with(find_links_prefix) ? SourceKind::find_links : SourceKind::index;
}

/// The indexes and channels of all targets, by address.
class OpenSources {
public:
    OpenSources(Services& services, MachineAddresses& machine)
        : services_(services), routes_(services, machine) {}

    Routes& routes() { return routes_; }

    WheelSource& index(const std::string& source, const Address& address, SourceKind kind) {
        return *wheels_.get(source + " " + address.url.reveal(), [&] {
            const auto open = kind == SourceKind::index ? open_simple_index : open_find_links;
            return open(routes_.services_for(address, kind), adopt(source, address, kind));
        });
    }

    WheelSource& direct(const Url& url, const Address& address, WheelSource* lister) {
        return *wheels_.get("@ " + url.reveal() + " " + address.url.reveal(), [&] {
            const SourceKind kind = kind_of_file(address.url);
            return open_direct_url(routes_.services_for(address, kind),
                                   adopt(url.reveal(), address, kind), hash_in_fragment(url),
                                   lister);
        });
    }

    Channel& channel(const std::string& source, const Address& address) {
        return *channels_.get(source + " " + address.url.reveal(), [&] {
            constexpr SourceKind kind = SourceKind::channel;
            return std::make_unique<Channel>(routes_.services_for(address, kind), source,
                                             adopt(source, address, kind));
        });
    }

    /// A conda token is part of the path, so it goes back into the address that lacks it.
    void add_login(const Url& url) {
        const Url bare = services_.client.credentials().adopt("", url);
        if (const Url plain = bare.without_access(); plain != bare) {
            const std::lock_guard lock(mutex_);
            with_token_[std::string(without_final_slashes(plain.reveal()))] =
                without_final_slashes(bare.reveal());
        }
    }

private:
    /// From here on only the client knows the address's credentials.
    Address adopt(const std::string& source, Address address, SourceKind kind) {
        const std::lock_guard lock(mutex_);
        const std::string plain(without_final_slashes(address.url.reveal()));
        if (const std::string* own = find_in(with_token_, plain)) {
            address.url = Url(*own + address.url.reveal().substr(plain.size()));
        }
        address.url = services_.client.credentials().adopt(address.source, address.url);
        routes_.adopt_tools_login(address, kind);
        services_.reporter.detail(
            fmt::format("`{}` is at {}, from {}", Url(source), address.url, address.origin));
        return address;
    }

    Services& services_;
    Routes routes_;
    std::mutex mutex_;
    std::map<std::string, std::string> with_token_;
    OnceMap<std::unique_ptr<WheelSource>> wheels_;
    OnceMap<std::unique_ptr<Channel>> channels_;
};

class TargetSources final : public PackageSources, public GitSources {
public:
    TargetSources(Services& services, OpenSources& open, MachineAddresses& machine,
                  Addresses addresses)
        : services_(services), open_(open), machine_(machine), addresses_(std::move(addresses)) {}

    WheelSource& index(const std::string& source) override {
        return *indexes_.get(source, [&] {
            const SourceKind kind = kind_of_index(source);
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
            const Url location = Url(url).without_fragment();
            const auto address = addresses_.locate_file(location);
            const auto lister = address.is_mirrored ? addresses_.index_holding(location) : "";
            return &open_.direct(Url(url), address, lister.empty() ? nullptr : &index(lister));
        });
    }

    std::string source_of(const std::string& url) override {
        return addresses_.source_of(Url(url));
    }

    void download(const FileRequest& request, DownloadObserver& observer) override {
        Download download(services_, request, observer);
        try {
            if (download.from_kept_file()) {
                download.finish();
                services_.files.remove_kept(request.sha256);
                return;
            }
            if (!request.commit.empty()) {
                deliver_commit(download);
            } else if (is_in_channel(request)) {
                download.use(client_for(request));
                channel(request.source).deliver(download);
            } else {
                download.use(client_for(request));
                wheel_source(request).deliver(download);
            }
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot download `{}` for the package `{}`",
                                           printable(request.file), printable(request.package)));
        }
        download.finish();
    }

    bool is_local(const FileRequest& request) override {
        if (services_.files.is_kept(request.sha256)) {
            return true;
        }
        if (!request.commit.empty()) {
            const Url mirrored = mirrored_archive(request.file);
            return (mirrored.is_file() && path_exists(mirrored.file_path())) ||
                   GitRepository::is_at_hand(git_, repository_of(request.url), request.commit);
        }
        return is_in_channel(request) ? channel(request.source).is_local()
                                      : wheel_source(request).is_local();
    }

    std::string public_url(const FileRequest& request) override {
        if (!request.url.empty()) {
            return addresses_.public_url(Url(request.url).without_fragment()).reveal();
        }
        const Url base =
            is_in_channel(request) ? addresses_.public_channel_url(request.source) : Url();
        return base.empty()
                   ? ""
                   : (base / (request.subdir + "/" + percent_encode(request.file, "+!"))).reveal();
    }

    Url locate(const std::string& url) override {
        return addresses_.locate_file(Url(url).without_fragment()).url;
    }

    UnlistedSources unlisted(const std::vector<std::string>& indexes,
                             const std::vector<std::string>& find_links) override {
        if (machine_.own().ignores_pip_sources.value_or(false)) {
            return {};
        }
        const PipConfiguration& pip = machine_.other_tools_indexes();
        std::vector<std::string> listed = indexes;
        for (const std::string& location : find_links) {
            listed.push_back(std::string(find_links_prefix) + location);
        }
        UnlistedSources unlisted{.no_index = pip.no_index};
        for (const ExtraSource& extra : pip.extras) {
            const auto is_same = [&](const std::string& source) {
                const Address address = addresses_.locate(source, kind_of_index(source));
                const auto is_it = [&](const Url& url) { return extra.url.path_below(url) == ""; };
                return is_it(address.url) || std::ranges::any_of(address.homes, is_it);
            };
            if (!Address{extra.url}.is_pytorchs() && std::ranges::none_of(listed, is_same)) {
                unlisted.sources.push_back(extra);
            }
        }
        return unlisted;
    }

    GitSources& git() override { return *this; }

    std::string resolve_commit(const std::string& url) override {
        return GitRepository(git_, repository_of(url)).resolve(git_location(url).ref);
    }

    FileIdentity identify_commit(const std::string& url, const std::string& commit,
                                 bool with_lfs_files) override {
        return identify([&](const ByteSink& sink) {
            archive_commit(git_, repository_of(url), commit, with_lfs_files, sink);
        });
    }

    fs::path commit_history(const std::string& url, const std::string& commit) override {
        GitRepository repository(git_, repository_of(url));
        repository.need_history(commit);
        return repository.folder();
    }

    void give_history(const std::string& url, const std::string& commit,
                      const fs::path& folder) override {
        // A login or a query may be a secret, but ssh needs its user.
        const Url origin = git_location(url).repository;
        const std::string shown = origin.without_access().reveal();
        GitRepository(git_, repository_of(url))
            .give_history(commit, folder,
                          origin.scheme() == "ssh" ? origin
                                                   : Url(shown.substr(0, shown.find('?'))));
    }

private:
    GitLocation git_location(const std::string& url) const {
        return GitLocation::parse(expand_address(url, git_.settings.variables));
    }

    /// Where the mirror of direct URLs would have a commit's archive; empty without such a mirror.
    Url mirrored_archive(const std::string& file) const {
        const Address address = addresses_.locate_file(Url("git:///" + percent_encode(file)));
        return address.is_mirrored ? address.url : Url();
    }

    /// The mirror of direct URLs holds files, so it moves no repository; a mirror by prefix does.
    Url repository_of(const std::string& url) const {
        const Url repository = git_location(url).repository;
        const Address address = addresses_.locate_file(repository);
        const bool moves =
            address.is_mirrored && address.url != mirrored_archive(repository.filename());
        return moves ? address.url : repository;
    }

    void deliver_commit(Download& download) const {
        const FileRequest& request = download.request();
        if (const Url url = mirrored_archive(request.file); !url.empty()) {
            try {
                download.from(git_.credentials.adopt("", url));
                return;
            } catch (const Error& error) {
                if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::offline) {
                    throw;
                }
            }
        }
        const Url repository = repository_of(request.url);
        download.from(repository, [&](const ByteSink& sink) {
            archive_commit(git_, repository, request.commit, holds_lfs_files(request.file), sink);
        });
    }

    static bool is_in_channel(const FileRequest& request) {
        return request.url.empty() && !request.subdir.empty();
    }

    Client& client_for(const FileRequest& request) {
        if (!request.url.empty()) {
            const Address address = addresses_.locate_file(Url(request.url).without_fragment());
            return open_.routes().services_for(address, kind_of_file(address.url)).client;
        }
        const auto kind =
            is_in_channel(request) ? SourceKind::channel : kind_of_index(request.source);
        return open_.routes().services_for(addresses_.locate(request.source, kind), kind).client;
    }

    WheelSource& wheel_source(const FileRequest& request) {
        return request.url.empty() ? index(request.source) : direct(request.url);
    }

    Services& services_;
    OpenSources& open_;
    MachineAddresses& machine_;
    Addresses addresses_;
    const GitAccess git_{services_.settings, services_.client.credentials(), services_.reporter};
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
        : settings(std::move(given)), services{settings, reporter, credentials} {}

    const FetchSettings settings;
    fetch::Credentials credentials{settings.variables};
    fetch::Services services;
    fetch::MachineAddresses machine{settings};
    fetch::OpenSources open{services, machine};
    fetch::OnceMap<std::unique_ptr<fetch::TargetSources>> targets;
};

Fetcher::Fetcher(FetchSettings settings, Reporter& reporter)
    : state_(std::make_unique<State>(std::move(settings), reporter)) {
    leave_room_for_libraries();
}

Fetcher::~Fetcher() {
    close(); // the tasks of the pools use the open sources
}

void Fetcher::close() {
    state_->open.routes().close();
}

PackageSources& Fetcher::sources(const std::map<std::string, std::string>& declared,
                                 const fs::path& project_dir, const ManifestFile& manifest) {
    std::string key = project_dir.string();
    for (const auto& [name, address] : declared) {
        key += fmt::format("\n{}\n{}", name, address);
    }
    return *state_->targets.get(key, [&] {
        return std::make_unique<fetch::TargetSources>(
            state_->services, state_->open, state_->machine,
            fetch::Addresses(state_->machine, declared, project_dir, manifest));
    });
}

void Fetcher::add_logins(const std::vector<std::string>& addresses) {
    for (std::string_view address : addresses) {
        address = without_git_prefix(address);
        try {
            state_->open.add_login(
                Url(expand_address(address, state_->services.settings.variables)));
        } catch (const Error& unset) {
            // That is no failure yet: the source may be mirrored, cached or never asked.
            state_->services.client.credentials().note_unset_login(
                Url(address), fmt::format("{}; {}", unset.what(), unset.hint()));
        }
    }
}

} // namespace lockstep
