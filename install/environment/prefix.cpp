#include "install/environment/prefix.hpp"

#include "base/io/atomic.hpp"
#include "base/io/listing.hpp"
#include "base/os/file_system.hpp"
#include "base/text.hpp"
#include "install/environment/edits.hpp"
#include "install/environment/generation.hpp"

#include <algorithm>
#include <fcntl.h>
#include <fmt/format.h>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::size_t digest_digits = 12;
constexpr std::string_view forwarding_script = R"(#!/bin/sh
# Starts the program of this name in lockstep's current generation.
bin={}/bin name=${{0##*/}}
case $name in python3.*[0-9t]) [ -e "$bin/$name" ] || name=python ;; esac
exec "$bin/$name" "$@"
)";

bool is_generation_name(std::string_view name) {
    if (name.size() < digest_digits) {
        return false;
    }
    const std::string_view spare = name.substr(digest_digits);
    return is_lower_hex(name.substr(0, digest_digits)) &&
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

std::string environments_name(const fs::path& project_dir) {
    constexpr std::size_t longest = 40;
    const fs::path real = fs::weakly_canonical(project_dir);
    // Scripts name their interpreter by this path, and many tools trip over a space in it.
    std::string name = real.filename().string().substr(0, longest);
    std::ranges::replace_if(name, [](char c) { return !is_alphanumeric(c) && c != '-'; }, '_');
    return name + '.' + Sha256::of(real.string()).hex().substr(0, digest_digits);
}

Prefix::Prefix(const fs::path& path)
    : path_(resolved(path)),
      state_(path_.parent_path() / fmt::format(".{}.lockstep", path_.filename().string())) {}

Prefix Prefix::containing(const fs::path& path) {
    const fs::path given = resolved(path);
    if (const auto elsewhere = Prefix(given).leads_to()) {
        return Prefix(*elsewhere);
    }
    const std::string name = given.filename().string();
    const std::size_t dash = name.rfind('-');
    if (dash == std::string::npos || !is_generation_name(name.substr(dash + 1))) {
        return Prefix(given);
    }
    const fs::path link = given.parent_path() / name.substr(0, dash);
    return Prefix(symlink_target(link) == name ? link : given);
}

Prefix Prefix::aside(std::string options) const {
    Prefix other = *this;
    other.aside_options_ = std::move(options);
    return other;
}

Prefix Prefix::main() const {
    Prefix other = *this;
    other.aside_options_.reset();
    return other;
}

Prefix Prefix::for_groups(std::string options) const {
    // Edits pass from one generation to the next only when the prefix itself is switched.
    return options == main().group_options() || !edited_packages(path_).empty()
               ? main()
               : aside(std::move(options));
}

std::vector<Prefix> Prefix::asides() const {
    std::vector<Prefix> found;
    for (const std::string& name : names_in(state_ / "aside")) {
        const std::string text = read_file_if_present(state_ / "aside" / name).value_or("");
        if (Prefix other = aside(text.substr(text.find('\n') + 1)); other.current()) {
            found.push_back(std::move(other));
        }
    }
    return found;
}

std::string Prefix::aside_name() const {
    return aside_options_ ? Sha256::of(*aside_options_).hex().substr(0, digest_digits) : "";
}

std::string Prefix::group_options() const {
    return aside_options_ ? *aside_options_ : read_file_if_present(state_ / "groups").value_or("");
}

void Prefix::set_group_options(const std::string& options) const {
    const std::string earlier = group_options();
    if (options == earlier) {
        return;
    }
    if (const auto generation = current()) {
        aside(earlier).switch_to(*generation);
    }
    replace_file(state_ / "groups", options, 0666);
    aside(options).forget_aside();
}

void Prefix::forget_aside() const {
    ::unlink(aside_file().c_str());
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
    if (aside_options_) {
        const std::string text = read_file_if_present(aside_file()).value_or("");
        const std::string generation = text.substr(0, text.find('\n'));
        return is_generation_name(generation) && owns(generation) ? std::optional(generation)
                                                                  : std::nullopt;
    }
    std::error_code error;
    const fs::path target = fs::read_symlink(path_, error);
    if (error == std::errc::no_such_file_or_directory) {
        return std::nullopt;
    }
    if (error && error != std::errc::invalid_argument) {
        throw file_failure("use", path_, error.value());
    }
    if (auto generation = generation_of(target.string())) {
        return generation;
    }
    if (is_copy() || leads_to()) {
        return std::nullopt;
    }
    throw foreign_path_error();
}

fs::path Prefix::current_tree() const {
    const auto generation = aside_options_ ? current() : std::nullopt;
    return generation ? folder(*generation) : path_;
}

std::vector<std::string> Prefix::all_current() const {
    std::vector<std::string> names;
    std::vector<Prefix> all = asides();
    all.push_back(main());
    for (const Prefix& each : all) {
        if (auto generation = each.current()) {
            names.push_back(std::move(*generation));
        }
    }
    return names;
}

std::optional<fs::path> Prefix::leads_to() const {
    const fs::path target = symlink_target(path_);
    const std::string ending = target.parent_path().extension().string();
    const bool is_ours = target.is_absolute() && target.filename() == path_.filename() &&
                         ending.size() == digest_digits + 1 && is_lower_hex(ending.substr(1));
    return is_ours ? std::optional(target) : std::nullopt;
}

bool Prefix::is_copy() const {
    const auto record =
        type_of(path_) == fs::file_type::directory ? read_generation_record(path_) : std::nullopt;
    std::error_code absent;
    return record && !fs::equivalent(path_, record->path, absent) &&
           type_of(state_) == fs::file_type::directory;
}

Error Prefix::foreign_path_error() const {
    const std::string shown = path_.string();
    const bool is_folder = leads_to_folder(path_);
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
    // Release 0.1.0 stored the name as a symlink's target, on which `scp -r` fails.
    const fs::path file = state_ / "previous";
    return type_of(file) == fs::file_type::symlink ? fs::read_symlink(file).string()
                                                   : read_file_if_present(file).value_or("");
}

bool Prefix::owns(const std::string& generation) const {
    // Any sign will do, since a purge of old files may have taken the others.
    return type_of(folder(generation)) == fs::file_type::directory &&
           (type_of(note(generation)) == fs::file_type::regular ||
            has_generation_files(folder(generation)) || is_scrap(folder(generation)));
}

bool Prefix::forwards(const std::string& generation) const {
    return symlink_target(folder(generation)) == state_.filename() / "forward";
}

bool Prefix::is_taken(const std::string& generation) const {
    return type_of(folder(generation)) != fs::file_type::not_found && !owns(generation) &&
           !forwards(generation);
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

bool Prefix::has_leftovers() const {
    return !names_in(work()).empty() || !names_in(leaving()).empty();
}

LinkMode Prefix::link_mode(const std::string& generation) const {
    return link_mode_named(read_file_if_present(note(generation)).value_or(""));
}

FileLock Prefix::lock(Reporter& reporter) const {
    return FileLock::acquire(state_ / "lock", reporter);
}

std::optional<FileLock> Prefix::try_lock() const {
    return FileLock::try_acquire(state_ / "lock");
}

fs::path Prefix::begin(const std::string& generation, LinkMode link_mode) const {
    make_directories(state_ / "made");
    make_directories(work());
    write_file(note(generation), link_mode_name(link_mode));
    fs::path draft = work() / generation;
    if (::mkdir(draft.c_str(), 0755) != 0) {
        throw file_failure("make the folder", draft);
    }
    return draft;
}

void Prefix::publish(const std::string& generation) const {
    const fs::path draft = work() / generation;
    ::utimensat(AT_FDCWD, note(generation).c_str(), nullptr, 0);
    if (forwards(generation)) {
        if (try_exchange(draft, folder(generation))) {
            ::unlink(draft.c_str());
            return;
        }
        ::unlink(folder(generation).c_str());
    }
    move_path(draft, folder(generation));
}

void Prefix::abandon(const std::string& generation) const {
    std::error_code left_for_the_next_run;
    const fs::path draft = work() / generation;
    if (owns(generation)) {
        // A tree that was built in place has displaced whatever forwarded its path.
        fs::rename(folder(generation), draft, left_for_the_next_run);
    } else {
        ::unlink(note(generation).c_str());
    }
    fs::remove_all(draft, left_for_the_next_run);
}

void Prefix::replace_file(const fs::path& file, std::string_view contents, unsigned mode) const {
    const fs::path next = state_ / "next";
    ::unlink(next.c_str());
    AtomicFile draft(next, {}, mode);
    draft.write(contents);
    draft.commit(file);
}

fs::path Prefix::replace_by_link(const fs::path& tree, const std::string& target) const {
    make_directories(leaving());
    fs::path aside = leaving() / (tree.filename().string() + '+' + unique_suffix());
    // A folder changes its parent only if it is writable.
    std::error_code anothers;
    fs::permissions(tree, fs::perms::owner_write, fs::perm_options::add, anothers);
    make_symlink(target, aside);
    if (!try_exchange(aside, tree)) {
        const fs::path next = state_ / "next";
        move_path(aside, next);
        move_path(tree, aside);
        move_path(next, tree);
    }
    return aside;
}

void Prefix::switch_to(const std::string& generation) const {
    const auto before = current();
    if (before == generation) {
        return;
    }
    if (aside_options_) {
        make_directories(aside_file().parent_path());
        replace_file(aside_file(), generation + '\n' + *aside_options_, 0666);
        // Recorded paths and venvs rest on the symlink, so it must lead somewhere.
        if (main().current()) {
            return;
        }
    } else if (before && !are_twins(*before, generation)) {
        replace_file(state_ / "previous", *before, 0666);
    }
    link_to(folder(generation).filename().string());
}

void Prefix::lead_to(const Prefix& other) const {
    current(); // refuses to replace what is not lockstep's
    link_to(other.path().string());
}

void Prefix::link_to(const std::string& target) const {
    if (is_copy()) {
        replace_by_link(path_, target);
    } else {
        const fs::path next = state_ / "next";
        ::unlink(next.c_str());
        replace_symlink(path_, target, next);
    }
}

/// A symlink to the prefix would do, but `scp -r` would then copy the environment once more for
/// each generation that there ever was.
void Prefix::forward_programs_of(const fs::path& tree) const {
    const fs::path forward = state_ / "forward";
    const std::string script = fmt::format(forwarding_script, shell_quote(path_.string()));
    make_directories(forward / "bin");
    mark_scrap(forward);
    if (const auto old = read_file_if_present(forward / "start"); old != script) {
        // A copy of the project may have files with the old script in place of the symlinks.
        for (const std::string& name : names_in(forward / "bin")) {
            const fs::path file = forward / "bin" / name;
            if (type_of(file) == fs::file_type::regular && read_file(file) == old) {
                ::unlink(file.c_str());
                make_symlink("../start", file);
            }
        }
        replace_file(forward / "start", script, 0777);
    }
    const std::vector<std::string> present = names_in(forward / "bin");
    // A symlink for each program would take more inodes than a single file saves its user.
    const auto record = read_generation_record(tree);
    const char* const start = record && record->options.single_file ? "python" : "";
    for (const std::string& name : names_in(tree / "bin")) {
        if (name.starts_with(start) && !std::ranges::binary_search(present, name)) {
            make_symlink("../start", forward / "bin" / name);
        }
    }
}

std::optional<fs::path> Prefix::take_out(const std::string& generation) const {
    const std::string forward = (state_.filename() / "forward").string();
    if (owns(generation)) {
        forward_programs_of(folder(generation));
        return replace_by_link(folder(generation), forward);
    }
    if (type_of(folder(generation)) == fs::file_type::not_found) {
        forward_programs_of(path_);
        make_symlink(forward, folder(generation));
    }
    return std::nullopt;
}

} // namespace lockstep
