#include "fetch/git/repository.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/io/sha256.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "fetch/git/location.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

/// git writes a ref only after all its objects, so a ref in this folder shows that its commit is
/// whole.
constexpr std::string_view whole_commits = "refs/lockstep/";

fs::path git_copy_of(const GitAccess& access, const Url& url) {
    return access.settings.cache.git_repositories() /
           Sha256::of(url.without_access().reveal()).hex().substr(0, 32);
}

/// The user's settings for reaching servers stay; those that would redirect the copy do not.
Variables git_variables(const FetchSettings& settings) {
    if (!find_program("git", settings.variables)) {
        throw Error(ErrorCode::not_found, "cannot fetch a git repository",
                    {"there is no `git` program on `PATH`"},
                    "install git (on a cluster, try `module load git`), or install from a pack "
                    "made by `lockstep pack` where there is one");
    }
    Variables variables = settings.variables;
    std::erase_if(variables, [](const auto& entry) {
        const std::string& name = entry.first;
        return name.starts_with("GIT_") && !name.starts_with("GIT_SSH") &&
               !name.starts_with("GIT_SSL") && !name.starts_with("GIT_CONFIG_") &&
               !name.starts_with("GIT_PROXY") && name != "GIT_EXEC_PATH";
    });
    variables.erase("SSH_ASKPASS");
    variables["GIT_ALLOW_PROTOCOL"] = "file:git:http:https:ssh";
    variables["GIT_NO_REPLACE_OBJECTS"] = "1";
    variables["GIT_TERMINAL_PROMPT"] = "0";
    variables["GCM_INTERACTIVE"] = "never";
    variables["LC_ALL"] = "C";
    if (settings.no_config) {
        variables["GIT_CONFIG_NOSYSTEM"] = "1";
        variables["GIT_CONFIG_GLOBAL"] = "/dev/null";
    }
    return variables;
}

/// A killed git leaves its `.lock` files, and the next one would refuse to work.
void clear_git_locks(const fs::path& folder) {
    for (const std::string& name : names_in(folder)) {
        if (name.ends_with(".lock")) {
            remove_tree(folder / name);
        } else if (name != "objects" && name != "lfs") {
            clear_git_locks(folder / name);
        }
    }
}

std::vector<std::string> git_complaints(const ProcessResult& result) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(result.err, '\n')) {
        if (!trim(line).empty() && lines.size() < 6) {
            lines.push_back("git: " + printable(trim(line)));
        }
    }
    return lines;
}

/// Tags come before branches, as in git itself.
std::string listed_commit(std::string_view listing, const std::string& ref) {
    for (const char* prefix : {"", "refs/", "refs/tags/", "refs/heads/"}) {
        for (const char* suffix : {"^{}", ""}) {
            for (const std::string_view line : split(listing, '\n')) {
                const std::vector<std::string_view> words = split_words(line);
                if (words.size() == 2 && words[1] == prefix + ref + suffix &&
                    is_full_commit(words[0])) {
                    return std::string(words[0]);
                }
            }
        }
    }
    return "";
}

} // namespace

GitRepository::GitRepository(const GitAccess& access, const Url& url)
    : access_(access),
      url_(url.scheme().starts_with("http") ? access.credentials.adopt("", url) : url),
      folder_(git_copy_of(access, url)), variables_(git_variables(access.settings)),
      lock_(FileLock::acquire(folder_.string() + ".lock", access.reporter)) {
    clear_git_locks(folder_);
}

bool GitRepository::is_at_hand(const GitAccess& access, const Url& url, const std::string& commit) {
    return url.is_file() || path_exists(git_copy_of(access, url) / whole_commits / commit);
}

ProcessRequest GitRepository::command(const std::vector<std::string>& arguments) const {
    ProcessRequest request{.arguments = {"git", "--git-dir=" + folder_.string(), "-c",
                                         "core.hooksPath=/dev/null", "-c", "core.askPass=", "-c",
                                         "gc.auto=0", "-c", "maintenance.auto=false", "-c",
                                         "lfs.storage=lfs"},
                           .variables = variables_};
    append_all(request.arguments, arguments);
    return request;
}

ProcessResult GitRepository::run(const std::vector<std::string>& arguments,
                                 std::string input) const {
    ProcessRequest request = command(arguments);
    request.input = std::move(input);
    return run_process(request);
}

std::string GitRepository::read(const std::vector<std::string>& arguments,
                                std::string input) const {
    ProcessResult result = run(arguments, std::move(input));
    if (result.status != 0) {
        throw Error(ErrorCode::process, fmt::format("cannot read the cached copy of `{}`", url_),
                    git_complaints(result), "`lockstep cache prune` removes the copy")
            .quoting(result.err);
    }
    return std::move(result.out);
}

ProcessResult GitRepository::ask_remote(const std::vector<std::string>& arguments,
                                        const std::vector<std::string>& refs) const {
    if (access_.settings.offline && !url_.is_file()) {
        throw Error(ErrorCode::offline,
                    fmt::format("lockstep is offline, and cannot ask `{}`", url_));
    }
    ProcessRequest request = command({"-c", "fetch.recurseSubmodules=no"});
    std::vector<std::string>& words = request.arguments;
    if (url_.scheme() == "ssh" && !variables_.contains("GIT_SSH") &&
        run({"config", "core.sshCommand"}).out.empty()) {
        request.variables.emplace("GIT_SSH_COMMAND", "ssh -o BatchMode=yes");
    }
    if (const auto login = url_.scheme().starts_with("http") ? access_.credentials.login_for(url_)
                                                             : std::nullopt) {
        // Variables, unlike arguments, are hidden from other users.
        request.variables["LOCKSTEP_GIT_LOGIN"] =
            fmt::format("username={}\npassword={}", login->token.empty() ? login->user : "token",
                        login->token.empty() ? login->password : login->token);
        const UrlParts parts = UrlParts::of(url_.reveal());
        const auto key = fmt::format("credential.{}{}.helper=", parts.scheme, parts.authority);
        words.insert(words.end(), {"-c", key, "-c",
                                   key + R"(!f() { printf '%s\n' "$LOCKSTEP_GIT_LOGIN"; }; f)"});
    }
    append_all(words, arguments);
    words.push_back(url_.reveal());
    append_all(words, refs);
    access_.reporter.detail(fmt::format("git {} `{}`", arguments[0], url_));
    // git notes the address in this file, with any secret in its path or query.
    if (std::error_code absent; !fs::is_symlink(folder_ / "FETCH_HEAD", absent)) {
        fs::remove(folder_ / "FETCH_HEAD", absent);
        fs::create_symlink("/dev/null", folder_ / "FETCH_HEAD", absent);
    }
    return run_process(request);
}

Error GitRepository::remote_failure(const ProcessResult& result) const {
    const std::string summary = fmt::format("cannot fetch the repository `{}`", url_);
    if (contains_any(result.err, {"could not read Username", "could not read Password",
                                  "Authentication failed", "Permission denied", "Host key"})) {
        const std::string advice = access_.credentials.unset_login_advice(url_);
        return {ErrorCode::unauthorized, summary, git_complaints(result),
                !advice.empty() ? advice
                                : "lockstep never prompts; check the address, and if the "
                                  "repository is private, set "
                                  "up an ssh key, a git credential helper or `~/.netrc`"};
    }
    const bool is_absent =
        contains_any(result.err, {"not found", "does not appear to be a git repository"});
    return Error(is_absent ? ErrorCode::not_found : ErrorCode::network, summary,
                 git_complaints(result), "check that `git ls-remote` reaches this address")
        .quoting(result.err);
}

void GitRepository::prepare(std::size_t commit_digits) const {
    if (!path_exists(folder_ / "ready")) {
        remove_tree(folder_);
        make_directories(folder_);
        std::vector<std::string> init{"init", "--quiet", "--bare", "--template="};
        if (commit_digits == 64) {
            init.emplace_back("--object-format=sha256");
        }
        read(init);
        write_file_atomically(folder_ / "ready", "");
    }
}

void GitRepository::fetch_everything() const {
    std::vector<std::string> fetch{"fetch", "--quiet", "--prune", "--no-tags"};
    if (path_exists(folder_ / "shallow")) {
        fetch.emplace_back("--unshallow");
    }
    const ProcessResult result =
        ask_remote(fetch, {"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"});
    if (result.status != 0) {
        throw remote_failure(result);
    }
}

std::string GitRepository::commit_of(const std::string& revision) const {
    return std::string(trim(run({"rev-parse", "--quiet", "--verify", revision + "^{commit}"}).out));
}

std::string GitRepository::resolve(const std::string& ref) {
    if (is_full_commit(to_lower(ref))) {
        return to_lower(ref);
    }
    const std::string name = ref.empty() ? "HEAD" : ref;
    const ProcessResult listing = ask_remote({"ls-remote"}, {name, name + "^{}"});
    if (listing.status != 0) {
        throw remote_failure(listing);
    }
    std::string commit = listed_commit(listing.out, name);
    if (commit.empty() && ref.size() >= 4 && std::ranges::all_of(ref, is_hex_digit)) {
        prepare(40);
        fetch_everything();
        commit = commit_of(ref);
    }
    if (commit.empty()) {
        throw Error(ErrorCode::not_found,
                    fmt::format("`{}` has no branch, tag or commit `{}`", url_, name), {},
                    "`git ls-remote` lists a repository's branches and tags");
    }
    return commit;
}

void GitRepository::need(const std::string& commit) {
    prepare(commit.size());
    const std::string ref = std::string(whole_commits) + commit;
    if (commit_of(ref) == commit) {
        return;
    }
    // An old server hands out only what a branch or a tag leads to.
    if (ask_remote({"fetch", "--quiet", "--no-tags", "--depth=1"}, {"+" + commit + ":" + ref})
            .status != 0) {
        fetch_everything();
        run({"update-ref", ref, commit});
    }
    if (commit_of(ref) != commit) {
        throw Error(ErrorCode::not_found, fmt::format("`{}` has no commit {}", url_, commit), {},
                    "its history may have been rewritten; `lockstep lock --upgrade-package NAME` "
                    "pins the package afresh");
    }
}

void GitRepository::need_history(const std::string& commit) {
    need(commit);
    if (!access_.settings.offline || url_.is_file() || path_exists(folder_ / "shallow")) {
        fetch_everything();
    }
}

void GitRepository::fetch_lfs_files(const std::string& commit) const {
    const std::string summary = fmt::format("cannot fetch the Git LFS files of `{}`", url_);
    if (run({"lfs", "version"}).status != 0) {
        throw Error(ErrorCode::not_found, summary, {"there is no `git-lfs` program on `PATH`"},
                    "install Git LFS (on a cluster, try `module load git-lfs`), or install from a "
                    "pack made by `lockstep pack` where there is one");
    }
    // In a bare repository, git-lfs looks for its `.lfsconfig` in HEAD.
    read({"update-ref", "--no-deref", "HEAD", commit});
    const ProcessResult result = ask_remote({"lfs", "fetch", "--include=", "--exclude="}, {commit});
    if (result.status != 0) {
        throw Error(ErrorCode::network, summary, git_complaints(result),
                    "check that `git lfs pull` works in a clone; `lfs = \"pointers\"` in the "
                    "package's `[build]` table does without the files")
            .quoting(result.err);
    }
}

void GitRepository::read_lfs_file(const std::string& commit, const std::string& path,
                                  const FileIdentity& pointer, const ByteSink& sink) const {
    const std::string name = pointer.sha256.hex();
    const fs::path object = folder_ / "lfs/objects" / name.substr(0, 2) / name.substr(2, 2) / name;
    if (!path_exists(object)) {
        fetch_lfs_files(commit);
    }
    std::error_code absent;
    if (fs::file_size(object, absent) != pointer.size ||
        identify(File::open_to_read(object), 0, pointer.size, sink).sha256 != pointer.sha256) {
        fs::remove(object, absent);
        throw Error(
            ErrorCode::hash_mismatch,
            fmt::format("Git LFS did not give the `{}` that `{}` points to", printable(path), url_),
            {}, "run the command again, and check that `git lfs pull` works in a clone");
    }
}

void GitRepository::give_history(const std::string& commit, const fs::path& folder,
                                 const Url& origin) {
    need_history(commit);
    const std::vector<std::vector<std::string>> steps{
        {"init", "--quiet", commit.size() == 64 ? "--object-format=sha256" : "--"},
        {"fetch", "--quiet", "--update-shallow", "--no-recurse-submodules", folder_.string(),
         "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*",
         std::string(whole_commits) + commit},
        {"update-ref", "--no-deref", "HEAD", commit},
        {"read-tree", "HEAD"},
        {"remote", "add", "origin", origin.reveal()}};
    for (const std::vector<std::string>& step : steps) {
        ProcessRequest request{.arguments = {"git", "-c", "core.hooksPath=/dev/null", "-c",
                                             "gc.auto=0", "-c", "maintenance.auto=false"},
                               .variables = variables_,
                               .directory = folder};
        append_all(request.arguments, step);
        if (const ProcessResult result = run_process(request); result.status != 0) {
            throw Error(ErrorCode::process, fmt::format("cannot clone `{}`", url_),
                        git_complaints(result))
                .quoting(result.err);
        }
    }
}

} // namespace lockstep::fetch
