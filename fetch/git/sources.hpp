#pragma once

#include "fetch/fetcher.hpp"

namespace lockstep {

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

/// Those of a Fetcher's sources. Throws Error for any others.
GitSources& git_sources(PackageSources& sources);

/// Holds a bare repository for each address, and beside it a `.lock` file.
fs::path git_folder(const fs::path& cache_dir);

} // namespace lockstep
