#include "install/environment/prefix.hpp"

#include "base/listing.hpp"
#include "base/process_mark.hpp"
#include "base/text.hpp"
#include "install/environment/generation.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fcntl.h>
#include <fmt/format.h>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::size_t digest_digits = 12;
constexpr std::array<std::pair<LinkMode, std::string_view>, 4> link_modes{{
    {LinkMode::automatic, "auto"},
    {LinkMode::reflink, "reflink"},
    {LinkMode::hardlink, "hardlink"},
    {LinkMode::copy, "copy"},
}};

bool is_generation_name(std::string_view name) {
    if (name.size() < digest_digits) {
        return false;
    }
    const std::string_view spare = name.substr(digest_digits);
    return name.substr(0, digest_digits).find_first_not_of("0123456789abcdef") ==
               std::string_view::npos &&
           (spare.empty() || (spare[0] == '.' && parse_unsigned(spare.substr(1))));
}

fs::path resolved(const fs::path& given) {
    fs::path path = fs::absolute(given);
    while (path.has_relative_path() && (path.filename().empty() || path.filename() == ".")) {
        path = path.parent_path();
    }
    return path.filename() == ".." ? fs::weakly_canonical(path)
                                   : fs::weakly_canonical(path.parent_path()) / path.filename();
}

fs::file_type type_of(const fs::path& path) {
    std::error_code unreadable;
    return fs::symlink_status(path, unreadable).type();
}

} // namespace

Prefix::Prefix(const fs::path& path)
    : path_(resolved(path)),
      state_(path_.parent_path() / fmt::format(".{}.lockstep", path_.filename().string())) {}

Prefix Prefix::containing(const fs::path& path) {
    const fs::path given = resolved(path);
    const std::string name = given.filename().string();
    const std::size_t dash = name.rfind('-');
    if (dash == std::string::npos || !is_generation_name(name.substr(dash + 1))) {
        return Prefix(given);
    }
    const fs::path link = given.parent_path() / name.substr(0, dash);
    std::error_code no_link;
    return Prefix(fs::read_symlink(link, no_link) == name ? link : given);
}

std::string Prefix::generation_name(const Sha256& digest, unsigned spare) {
    const std::string start = digest.hex().substr(0, digest_digits);
    return spare == 0 ? start : fmt::format("{}.{}", start, spare);
}

bool Prefix::are_twins(std::string_view one, std::string_view other) {
    return one.substr(0, digest_digits) == other.substr(0, digest_digits);
}

fs::path Prefix::folder(const std::string& generation) const {
    return fmt::format("{}-{}", path_.string(), generation);
}

std::optional<std::string> Prefix::generation_of(std::string_view file_name) const {
    const std::string start = path_.filename().string() + "-";
    if (!file_name.starts_with(start) || !is_generation_name(file_name.substr(start.size()))) {
        return std::nullopt;
    }
    return std::string(file_name.substr(start.size()));
}

std::optional<std::string> Prefix::current() const {
    std::error_code error;
    const fs::path target = fs::read_symlink(path_, error);
    if (error == std::errc::no_such_file_or_directory) {
        return std::nullopt;
    }
    if (error && error != std::errc::invalid_argument) {
        throw system_failure(fmt::format("cannot use `{}`", path_.string()), error.value());
    }
    if (auto generation = generation_of(target.string())) {
        return generation;
    }
    throw foreign_path_error();
}

Error Prefix::foreign_path_error() const {
    const std::string shown = path_.string();
    std::error_code unreadable;
    const bool is_folder = fs::is_directory(path_, unreadable);
    const char* const what = type_of(path_) == fs::file_type::symlink ? "a symlink"
                             : is_folder                              ? "a folder"
                                                                      : "a file";
    return {ErrorCode::conflict,
            fmt::format("`{}` is {} that lockstep did not make as a prefix", shown, what),
            {"a prefix is a symlink that lockstep switches, and it replaces nothing of yours"},
            is_folder ? fmt::format("move it away, or name a new path, such as `--prefix {}`",
                                    shell_quote((path_ / "env").string()))
                      : "move it away, or name a new path with `--prefix`"};
}

std::string Prefix::previous() const {
    std::error_code absent;
    return fs::read_symlink(state_ / "previous", absent).string();
}

bool Prefix::owns(const std::string& generation) const {
    // Either sign will do, since a purge of old files may have taken the other.
    return type_of(folder(generation)) == fs::file_type::directory &&
           (type_of(state_ / "made" / generation) == fs::file_type::regular ||
            has_generation_files(folder(generation)));
}

std::vector<std::string> Prefix::generations() const {
    std::set<std::string> found;
    for (const std::string& name : names_in(path_.parent_path())) {
        if (const auto generation = generation_of(name); generation && owns(*generation)) {
            found.insert(*generation);
        }
    }
    for (const std::string& name : names_in(state_ / "made")) {
        if (is_generation_name(name)) {
            found.insert(name);
        }
    }
    return {found.begin(), found.end()};
}

LinkMode Prefix::link_mode(const std::string& generation) const {
    return link_mode_named(read_file_if_present(state_ / "made" / generation).value_or(""));
}

FileLock Prefix::lock(Reporter& reporter) const {
    return FileLock::acquire(state_ / "lock", reporter);
}

std::optional<FileLock> Prefix::try_lock() const {
    return FileLock::try_acquire(state_ / "lock");
}

void Prefix::create(const std::string& generation, LinkMode link_mode) const {
    // The note comes first, so that no kill can leave a folder that nobody dares to delete.
    make_directories(state_ / "made");
    make_directories(state_ / "leases");
    File note(state_ / "made" / generation, O_WRONLY | O_CREAT | O_TRUNC);
    note.write(link_mode_name(link_mode));
    note.close();
    if (::mkdir(folder(generation).c_str(), 0755) != 0) {
        const int error = errno;
        ::unlink(note.path().c_str());
        throw system_failure(
            fmt::format("cannot make the folder `{}`", folder(generation).string()), error);
    }
}

void Prefix::replace_link(const fs::path& link, const std::string& target) const {
    const fs::path next = state_ / "next";
    ::unlink(next.c_str());
    if (::symlink(target.c_str(), next.c_str()) != 0 || ::rename(next.c_str(), link.c_str()) != 0) {
        const int error = errno;
        ::unlink(next.c_str());
        throw system_failure(fmt::format("cannot make the symlink `{}`", link.string()), error);
    }
}

void Prefix::switch_to(const std::string& generation) const {
    const auto before = current();
    if (before == generation) {
        return;
    }
    if (before && !are_twins(*before, generation)) {
        replace_link(state_ / "previous", *before);
    }
    replace_link(path_, folder(generation).filename().string());
}

void Prefix::remove(const std::string& generation) const {
    if (owns(generation)) {
        mark_incomplete(folder(generation));
        remove_tree(folder(generation));
    }
    ::unlink((state_ / "made" / generation).c_str());
}

bool Prefix::lease(const std::string& generation, const std::string& holder) const {
    leases(); // clears this host's dead ones, or each run would cost an inode
    const fs::path file = state_ / "leases" / fmt::format("{}+{}", holder, generation);
    ::mkdir(state_.c_str(), 0777);
    ::mkdir(file.parent_path().c_str(), 0777);
    const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
        ::close(descriptor);
    }
    return current() == generation;
}

std::vector<Lease> Prefix::leases() const {
    std::vector<Lease> live;
    for (const std::string& name : names_in(state_ / "leases")) {
        const std::size_t plus = name.rfind('+');
        if (plus == std::string::npos) {
            continue;
        }
        const Liveness liveness = liveness_of(name);
        const Lease lease{name.substr(plus + 1), name.substr(0, plus), liveness == Liveness::alive};
        if (liveness == Liveness::dead) {
            forget(lease);
        } else {
            live.push_back(lease);
        }
    }
    return live;
}

bool Prefix::is_leased(const std::string& generation) const {
    return std::ranges::count(leases(), generation, &Lease::generation) > 0;
}

void Prefix::forget(const Lease& lease) const {
    ::unlink((state_ / "leases" / fmt::format("{}+{}", lease.holder, lease.generation)).c_str());
}

std::string_view link_mode_name(LinkMode mode) {
    return std::ranges::find(link_modes, mode, &std::pair<LinkMode, std::string_view>::first)
        ->second;
}

LinkMode link_mode_named(std::string_view name) {
    for (const auto& [mode, known] : link_modes) {
        if (known == name) {
            return mode;
        }
    }
    return LinkMode::automatic;
}

} // namespace lockstep
