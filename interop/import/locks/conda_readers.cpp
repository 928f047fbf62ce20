#include "base/secrets.hpp"
#include "base/text.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/locks/readers.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>

// conda-lock.yml (CEP 37) and explicit lists (CEP 23).

namespace lockstep::interop::locks {
namespace {

LockEntry conda_lock_pip(const TomlValue& package) {
    LockEntry entry{.name = project_name(required(package, "name")),
                    .version = version_at(package, "version")};
    const std::string url = required(package, "url").as_text();
    if (url.starts_with("git+")) {
        take_git(entry, url);
        return entry;
    }
    entry.files = {file_at(url)};
    take_hashes(entry.files[0], member(package, "hash"));
    if (text_at(member(package, "source"), "url").empty()) {
        required(package, "version");
        entry.source = index_serving(url);
    } else {
        entry.kind = LockEntry::Kind::archive;
        entry.location = entry.files[0].url;
    }
    return entry;
}

LockEntry conda_lock_entry(const TomlValue& package) {
    const TomlValue& manager = required(package, "manager");
    const bool is_conda = to_lower(manager.as_text()) == "conda";
    if (!is_conda && to_lower(manager.text) != "pip") {
        throw manager.error("`manager` is `" + manager.text + "`, and not `conda` or `pip`");
    }
    LockEntry entry =
        is_conda ? required(package, "url").parsed(conda_entry) : conda_lock_pip(package);
    entry.line = package.begin.line;
    if (is_conda) {
        take_hashes(entry.files[0], member(package, "hash"));
    }
    for (const TomlValue& need : member(package, "dependencies").as_table()) {
        // The ranges of pip's packages are in Poetry's notation, and conda adds `pip` to what
        // Python itself depends on.
        if (!is_conda) {
            entry.requirements.push_back(need.key);
        } else if (entry.name != "python" || need.key != "pip") {
            entry.conda.depends.emplace_back(std::string(trim(need.key + " " + need.text)));
        }
    }
    const std::string category = pypi::normalize_name(text_at(package, "category"));
    entry.category = category == "main" ? "" : category;
    return entry;
}

/// `URL`, `URL#MD5`, `URL#SHA256` or `URL#sha256:SHA256`.
LockEntry explicit_entry(std::string_view line) {
    const std::size_t mark = std::min(line.find('#'), line.size());
    // conda expands `$NAME` as lockstep does `${NAME}`.
    std::string url;
    for (const std::string_view piece : split(line.substr(0, mark), '$')) {
        const std::size_t length = leading_word(piece, "_").size();
        url += piece.data() == line.data() ? std::string(piece)
               : length == 0
                   ? "$" + std::string(piece)
                   : fmt::format("${{{}}}{}", piece.substr(0, length), piece.substr(length));
    }
    LockEntry entry = conda_entry(url);
    if (const std::string hash = to_lower(line.substr(std::min(mark + 1, line.size())));
        !hash.empty()) {
        const std::string digest = hash.substr(hash.find_first_of(":=") + 1);
        const bool is_sha256 = hash.starts_with("sha256") || digest.size() > 48;
        take_hash(entry.files[0], is_sha256 ? "sha256" : "md5", digest);
    }
    return entry;
}

/// `NAME @ URL#sha256=SHA256`, which conda-lock writes in a comment and installs with pip.
LockEntry explicit_pip_entry(std::string_view line) {
    const auto request = pypi::Requirement::parse(trim(line));
    LockEntry entry{.name = request.name};
    if (request.url.starts_with("git+")) {
        take_git(entry, request.url);
        return entry;
    }
    PackageFile& file = entry.files.emplace_back(file_at(request.url));
    if (const std::size_t mark = request.url.find("#sha256="); mark != std::string::npos) {
        take_hash(file, "sha256", split(std::string_view(request.url).substr(mark + 8), '&')[0]);
    }
    const auto version = pypi::file_version(file.name, entry.name);
    entry.version = version ? version->str() : "";
    entry.source = version ? index_serving(file.url) : "";
    return entry;
}

/// The packages say what the platform is, and the comment only where all of them are noarch.
std::string explicit_subdir(const ForeignLock& lock, const std::string& commented) {
    std::string subdir;
    for (const LockEntry& entry : lock.entries) {
        if (entry.conda.subdir.empty() || entry.conda.subdir == "noarch") {
            continue;
        }
        if (!subdir.empty() && entry.conda.subdir != subdir) {
            throw input_error({lock.file, entry.line},
                              fmt::format("`{}` is for {}, and the packages above it for {}",
                                          entry.name, entry.conda.subdir, subdir));
        }
        subdir = entry.conda.subdir;
    }
    return !subdir.empty() ? subdir : is_subdir(commented) ? commented : "noarch";
}

} // namespace

void read_conda_lock(const TomlValue& root, ForeignLock& lock) {
    if (const TomlValue* version = root.find("version"); version && version->as_count() != 1) {
        // pixi wrote its first three versions in this layout.
        throw version->as_count() <= 3
            ? unknown_version(*version, lock, "version 1",
                              "if pixi wrote it, run a newer `pixi lock`")
            : unknown_version(*version, lock, "version 1");
    }
    const TomlValue& metadata = required(root, "metadata");
    std::vector<std::string> channels;
    for (const TomlValue& channel : items_at(metadata, "channels")) {
        channels.push_back(
            without_logins((channel.is_table() ? required(channel, "url") : channel).as_text()));
    }
    for (const TomlValue& platform : items_at(metadata, "platforms")) {
        const std::string subdir = to_lower(platform.as_text());
        lock.solves.push_back(
            {.name = subdir, .subdir = subdir, .line = platform.begin.line, .channels = channels});
    }
    for (const TomlValue& package : items_at(root, "package")) {
        const TomlValue& platform = required(package, "platform");
        const auto solve = std::ranges::find_if(lock.solves, [&](const PlatformSolve& one) {
            return one.subdir == to_lower(platform.text);
        });
        if (solve == lock.solves.end()) {
            throw platform.error("`" + platform.text + "` is not among the lock's `platforms`");
        }
        solve->entries.push_back(lock.entries.size());
        lock.entries.push_back(conda_lock_entry(package));
        if (const std::string& category = lock.entries.back().category; !category.empty()) {
            lock.parts.push_back({"", category, true});
        }
    }
    lock.default_groups = {"dev"};
}

void read_explicit(std::string_view text, ForeignLock& lock) {
    PlatformSolve solve;
    std::string commented;
    unsigned number = 0;
    const auto add = [&](std::string_view line, LockEntry (*parse)(std::string_view)) {
        try {
            lock.entries.push_back(parse(line));
        } catch (const Error& error) {
            throw input_error({lock.file, number}, error.what(), error.causes());
        }
        lock.entries.back().line = number;
        solve.entries.push_back(lock.entries.size() - 1);
    };
    for (std::string_view line : split(text, '\n')) {
        ++number;
        line = trim(line);
        if (line.starts_with('#')) {
            const std::string comment = to_lower(trim(line.substr(1)));
            if (comment.starts_with("platform:")) {
                commented = trim(std::string_view(comment).substr(9));
            } else if (comment.starts_with("pip ") && comment.find(" @ ") != std::string::npos) {
                add(trim(line.substr(1)).substr(4), explicit_pip_entry);
            }
            continue;
        }
        line = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
        if (to_lower(line) == "@explicit") {
            solve.line = number;
        } else if (!line.empty()) {
            add(line, explicit_entry);
        }
    }
    solve.name = solve.subdir = explicit_subdir(lock, commented);
    lock.solves = {std::move(solve)};
}

} // namespace lockstep::interop::locks
