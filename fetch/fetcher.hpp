#pragma once

// The library fetch/ gets everything that is not on this machine yet: index pages, metadata,
// repodata, git commits and the locked files. A command has one `Fetcher`, which gives each target
// its `PackageSources`. The resolver asks those about packages, and the installer for files.
//
// Each folder uses only those above it:
//   http/    one request, to a server or a local file: redirects, logins, retries, size limits
//   config/  turns a source's name into an `Address`, by the manifest, mirrors and other tools
//   git/     bare copies of repositories, and the archive of a commit
//   files/   what indexes and channels share: the `ReplyCache`, the hash and size of a remote file,
//            the verified `Download` of a locked one, and the worker pools, all in `Services`
//   pypi/    a `WheelSource` for each index, find-links location and direct URL
//   conda/   a `Channel`, which reads shards where it can, and otherwise whole repodata
//
// A question names a source. `Addresses` locates it, and fetcher.cpp opens it once for all targets,
// with the `Services` that `Routes` picks, handing its login to the `Client`. The source asks the
// `ReplyCache`, which stores what was made of a reply rather than the reply, and a `OnceMap` holds
// the answer for the rest of the run. A prefetch asks the same question early on a worker, and its
// failure waits for whoever needs it.

#include "base/document/manifest_file.hpp"
#include "base/reporter.hpp"
#include "base/url.hpp"
#include "fetch/config/extra_source.hpp"
#include "fetch/config/settings.hpp"
#include "fetch/files/request.hpp"
#include "packages/sources.hpp"

#include <map>
#include <memory>

namespace lockstep {

/// Git repositories, named by URLs such as `git+https://host.example/project.git@v1`.
class GitSources {
public:
    virtual ~GitSources() = default;

    /// The commit that the URL's ref has now.
    virtual std::string resolve_commit(const std::string& url) = 0;
    /// Makes the commit's archive, as `PackageSources::download` will, and measures it.
    virtual FileIdentity identify_commit(const std::string& url, const std::string& commit,
                                         bool with_lfs_files) = 0;
    /// A bare repository in the cache with the commit's history and the present tags, to read only.
    virtual fs::path commit_history(const std::string& url, const std::string& commit) = 0;
    /// Makes a folder that holds the commit's files a clone of the repository.
    virtual void give_history(const std::string& url, const std::string& commit,
                              const fs::path& folder) = 0;
};

/// The sources of one target: what the resolver asks, and the files themselves.
class PackageSources : public Sources {
public:
    /// Hands the file's bytes to `observer`, resuming and retrying as needed, and keeps no copy.
    /// Returns only if they have the locked size and hash; otherwise whatever the observer made
    /// of them must be discarded. Blocks, and may be called from many threads at once.
    virtual void download(const FileRequest& request, DownloadObserver& observer) = 0;
    /// Whether `download` would read this machine's own files, which works offline.
    virtual bool is_local(const FileRequest& request) = 0;
    /// The file's address without mirrors, configuration or credentials, if it is known without
    /// asking the source: that is, for a conda package or a direct URL. Else empty.
    virtual std::string public_url(const FileRequest& request) = 0;
    /// Where a requirement's URL or path leads on this machine, without its fragment.
    virtual Url locate(const std::string& url) = 0;
    /// What pip and uv have besides these indexes and find-links locations, and besides
    /// PyTorch's indexes, which hold nothing private. Nothing if the configuration says to ignore
    /// that, or if these are not a Fetcher's sources.
    virtual UnlistedSources unlisted(const std::vector<std::string>& /*indexes*/,
                                     const std::vector<std::string>& /*find_links*/) {
        return {};
    }
    /// Throws Error unless these are a Fetcher's sources.
    virtual GitSources& git();
};

/// Owns the connections and the cache of index replies. Does no work until it is asked something.
class Fetcher {
public:
    Fetcher(FetchSettings settings, Reporter& reporter);
    ~Fetcher();

    /// Ends all background work, as destroying it would. Nothing can be fetched afterwards.
    void close();

    /// `declared` is a target's `[sources]`; relative paths start at `project_dir`. Targets share
    /// what has been fetched. The result lives as long as the Fetcher.
    PackageSources& sources(const std::map<std::string, std::string>& declared,
                            const fs::path& project_dir, const ManifestFile& manifest);
    /// Uses the user and password in each address for that address's host.
    void add_logins(const std::vector<std::string>& addresses);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace lockstep
