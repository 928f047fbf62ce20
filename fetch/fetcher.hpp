#pragma once

#include "base/io/files.hpp"
#include "base/os/process.hpp"
#include "base/reporter.hpp"
#include "cache/cache.hpp"
#include "packages/sources.hpp"

#include <functional>
#include <map>
#include <memory>

namespace lockstep {

struct FetchSettings {
    Cache cache;
    std::vector<std::string> mirrors; ///< each `NAME=URL`, from the command line
    bool offline = false;
    bool no_config = false;
    bool refresh = false; ///< revalidate even the replies that the server declared fresh
    Variables variables;
};

/// Names one locked file.
struct FileRequest {
    std::string source;
    std::string package; ///< the project whose page lists it, or its conda name
    std::string subdir;  ///< empty unless it is a conda package
    std::string file;
    std::string url; ///< only for a direct URL
    Sha256 sha256;
    std::uint64_t size = 0;
    std::string commit{}; ///< only for a git source, whose file is the archive of this commit
};

/// Sees a download's bytes in order as they arrive, before they are verified. It may block.
class DownloadObserver {
public:
    virtual ~DownloadObserver() = default;
    virtual void received(std::string_view bytes) = 0;
    /// The download begins again from its first byte.
    virtual void restarted() = 0;
};

/// Git repositories, named by URLs such as `git+https://host.example/project.git@v1`.
class GitSources {
public:
    virtual ~GitSources() = default;

    /// The commit that the URL's ref has now.
    virtual std::string resolve_commit(const std::string& url) = 0;
    /// Makes the commit's archive, as `PackageSources::download` will, and measures it.
    virtual FileIdentity identify_commit(const std::string& url, const std::string& commit) = 0;
    /// A bare repository in the cache with the commit's history and the present tags, to read only.
    virtual fs::path commit_history(const std::string& url, const std::string& commit) = 0;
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
    /// Where a requirement's URL or path leads on this machine, as a URL without its fragment.
    virtual std::string locate(const std::string& url) = 0;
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
                            const fs::path& project_dir);
    /// Uses the user and password in each address for that address's host.
    void add_logins(const std::vector<std::string>& addresses);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace lockstep
