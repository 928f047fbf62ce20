#pragma once

#include "base/error.hpp"
#include "base/io/sha256.hpp"
#include "base/os/file_lock.hpp"
#include "base/os/process.hpp"
#include "fetch/config/settings.hpp"
#include "fetch/http/credentials.hpp"

namespace lockstep::fetch {

struct GitAccess {
    const FetchSettings& settings;
    Credentials& credentials;
    Reporter& reporter;
};

/// The cache's bare copy of one repository, held against other threads and processes. It is never
/// checked out, so no attribute, filter or hook has a say in the bytes that are read from it.
class GitRepository {
public:
    /// Throws Error if there is no `git` program.
    GitRepository(const GitAccess& access, const Url& url);

    /// Whether `need` would stay off the network.
    static bool is_at_hand(const GitAccess& access, const Url& url, const std::string& commit);

    const fs::path& folder() const { return folder_; }
    /// The full commit of a tag, a branch, another ref or a commit's first digits; for "", that of
    /// the default branch.
    std::string resolve(const std::string& ref);
    /// Brings a commit's tree into the copy, without its history where the server allows that.
    void need(const std::string& commit);
    /// Brings its history too, and the repository's present tags.
    void need_history(const std::string& commit);
    /// The output of a git command that reads the copy. Throws Error if it fails.
    std::string read(const std::vector<std::string>& arguments, std::string input = {}) const;
    /// Hands over the file for which the commit has a pointer of Git LFS at `path`. Runs `git-lfs`
    /// if the copy lacks it. Throws Error unless it is what the pointer says.
    void read_lfs_file(const std::string& commit, const std::string& path,
                       const FileIdentity& pointer, const ByteSink& sink) const;
    /// Makes a folder with the commit's files a clone of `origin` that needs nothing of the copy.
    void give_history(const std::string& commit, const fs::path& folder, const Url& origin);

private:
    ProcessRequest command(const std::vector<std::string>& arguments) const;
    ProcessResult run(const std::vector<std::string>& arguments, std::string input = {}) const;
    ProcessResult ask_remote(const std::vector<std::string>& arguments,
                             const std::vector<std::string>& refs) const;
    void prepare(std::size_t commit_digits) const;
    void fetch_everything() const;
    void fetch_lfs_files(const std::string& commit) const;
    std::string commit_of(const std::string& revision) const;
    Error remote_failure(const ProcessResult& result) const;

    const GitAccess& access_;
    Url url_;
    fs::path folder_;
    Variables variables_;
    FileLock lock_;
};

} // namespace lockstep::fetch
