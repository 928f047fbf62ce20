#include "fetch/git/archive.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "fetch/git/lfs.hpp"
#include "fetch/git/location.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <span>

namespace lockstep::fetch {
namespace {

constexpr std::int64_t commit_archive_time = 315'619'200; // 1980-01-02
constexpr std::uint64_t blob_batch_bytes = 32'000'000;
constexpr int deepest_submodule = 10;
constexpr std::string_view lfs_archive_ending = ".lfs.tar";

struct GitMember {
    std::string mode;
    std::string object;
    std::uint64_t size = 0;
    std::string path;

    bool is_submodule() const { return mode == "160000"; }
};

struct Submodule {
    std::string path;
    Url repository;
    std::string commit;
    bool with_lfs_files = false;
};

std::vector<GitMember> list_commit(const GitRepository& repository, const std::string& commit) {
    const std::string listing =
        repository.read({"ls-tree", "-r", "-l", "-z", "--full-tree", commit});
    std::vector<GitMember> members;
    for (const std::string_view line : split(listing, '\0')) {
        const std::size_t tab = line.find('\t');
        if (const auto words = split_words(line.substr(0, tab)); words.size() == 4) {
            members.push_back({.mode = std::string(words[0]),
                               .object = std::string(words[2]),
                               .size = parse_unsigned(words[3]).value_or(0),
                               .path = std::string(line.substr(tab + 1))});
        }
    }
    return members;
}

void archive_blobs(const GitRepository& repository, std::span<const GitMember> members,
                   const Submodule& module, TarWriter& tar) {
    std::string wanted;
    for (const GitMember& member : members) {
        wanted += member.object + '\n';
    }
    const std::string replies = repository.read({"cat-file", "--batch"}, wanted);
    std::string_view rest = replies;
    for (const GitMember& member : members) {
        const std::string header = fmt::format("{} blob {}\n", member.object, member.size);
        if (!rest.starts_with(header) || rest.size() <= header.size() + member.size) {
            throw Error(ErrorCode::process, fmt::format("git lacks `{}`", printable(member.path)),
                        {}, "`lockstep cache prune` removes the cached copy of the repository");
        }
        const std::string_view bytes = rest.substr(header.size(), member.size);
        rest.remove_prefix(header.size() + member.size + 1);
        const bool is_link = member.mode == "120000";
        const auto large =
            module.with_lfs_files && !is_link ? parse_lfs_pointer(bytes) : std::nullopt;
        tar.add({.kind = is_link ? TarEntry::Kind::symlink : TarEntry::Kind::file,
                 .name = module.path + '/' + member.path,
                 .link_target = is_link ? std::string(bytes) : "",
                 .size = large ? large->size : member.size,
                 .mode = is_link || member.mode == "100755" ? 0755U : 0644U,
                 .modified = commit_archive_time});
        if (large) {
            repository.read_lfs_file(module.commit, member.path, *large,
                                     [&tar](std::string_view piece) { tar.write(piece); });
        } else {
            tar.write(is_link ? "" : bytes);
        }
    }
}

/// The submodules that `git submodule update --init` would fetch.
std::vector<Submodule> submodules_of(const GitRepository& repository, const Url& url,
                                     const std::vector<GitMember>& members) {
    const auto file = std::ranges::find(members, ".gitmodules", &GitMember::path);
    if (file == members.end() || std::ranges::none_of(members, &GitMember::is_submodule)) {
        return {};
    }
    const std::string listing = repository.read({"config", "-z", "--blob", file->object, "--list"});
    std::map<std::string, std::map<std::string, std::string>> sections;
    for (const std::string_view entry : split(listing, '\0')) {
        const std::string key(entry.substr(0, entry.find('\n')));
        if (const std::size_t dot = key.rfind('.');
            key.starts_with("submodule.") && key.size() < entry.size()) {
            sections[key.substr(0, dot)][key.substr(dot + 1)] = entry.substr(key.size() + 1);
        }
    }
    std::vector<Submodule> submodules;
    for (const GitMember& member : members) {
        for (auto& [name, keys] : sections) {
            if (member.is_submodule() && keys["path"] == member.path && keys["update"] != "none") {
                submodules.push_back(
                    {member.path, submodule_repository(url, keys["url"]), member.object});
                break;
            }
        }
    }
    return submodules;
}

/// Lets go of the repository on return, since a submodule may be in the same one.
std::vector<Submodule> archive_own_files(const GitAccess& access, const Submodule& module,
                                         TarWriter& tar) {
    GitRepository repository(access, module.repository);
    repository.need(module.commit);
    std::vector<GitMember> members = list_commit(repository, module.commit);
    std::vector<Submodule> submodules = submodules_of(repository, module.repository, members);
    std::erase_if(members, [](const GitMember& member) { return member.is_submodule(); });
    for (std::size_t begin = 0, end = 0; begin < members.size(); begin = end) {
        check_interrupt();
        for (std::uint64_t bytes = 0; end < members.size() && bytes < blob_batch_bytes; ++end) {
            bytes += members[end].size;
        }
        archive_blobs(repository, std::span(members).subspan(begin, end - begin), module, tar);
    }
    return submodules;
}

void archive_module(const GitAccess& access, const Submodule& module, int depth, TarWriter& tar) {
    if (depth > deepest_submodule) {
        throw Error(ErrorCode::limit_exceeded,
                    fmt::format("submodules are nested more than {} deep", deepest_submodule));
    }
    for (Submodule& inner : archive_own_files(access, module, tar)) {
        const std::string shown = printable(inner.path);
        inner.path = module.path + '/' + inner.path;
        inner.with_lfs_files = module.with_lfs_files;
        try {
            archive_module(access, inner, depth + 1, tar);
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot fetch the submodule `{}`", shown));
        }
    }
}

} // namespace

std::string commit_archive_name(const std::string& commit, bool with_lfs_files) {
    return commit + std::string(with_lfs_files ? lfs_archive_ending : ".tar");
}

bool holds_lfs_files(std::string_view archive_name) {
    return archive_name.ends_with(lfs_archive_ending);
}

void archive_commit(const GitAccess& access, const Url& repository, const std::string& commit,
                    bool with_lfs_files, const ByteSink& sink) {
    if (!is_full_commit(commit)) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("`{}` is not a full commit", printable(commit)));
    }
    TarWriter tar(sink);
    archive_module(access, {"source", repository, commit, with_lfs_files}, 0, tar);
    tar.finish();
}

} // namespace lockstep::fetch
