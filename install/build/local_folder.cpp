#include "install/build/local_folder.hpp"

#include "base/archive/tar_writer.hpp"
#include "base/document/manifest_file.hpp"
#include "base/document/toml_text.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "install/build/own_project.hpp"
#include "install/store/contents.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

/// A larger file is known by its size and time, since every `lockstep run` looks at them all.
constexpr std::uint64_t largest_hashed_file = 1'000'000;
/// A linked folder may be a data set of millions of files, so only so many are looked at.
constexpr std::size_t most_linked_entries = 5'000;

bool is_runnable(const fs::path& file) {
    return (fs::status(file).permissions() & fs::perms::owner_exec) != fs::perms::none;
}

std::string file_stamp(const fs::path& file) {
    return fmt::format("{} {}", fs::file_size(file),
                       fs::last_write_time(file).time_since_epoch().count());
}

std::string copied_state(const fs::path& file) {
    return (is_runnable(file) ? "x" : "-") + (fs::file_size(file) > largest_hashed_file
                                                  ? file_stamp(file)
                                                  : Sha256::of_file(file).hex());
}

/// Nothing for a file that an editable build does not depend on.
std::optional<std::string> editable_state(const fs::path& file, const std::string& path) {
    if (is_build_script(file)) {
        return Sha256::of_file(file).hex();
    }
    if (is_compiled_source(file)) {
        // Extensions are built in place, so going back to earlier bytes needs a build too.
        return is_cython_output(file) ? std::nullopt : std::optional(file_stamp(file));
    }
    const bool is_package = name_of(path) == "__init__.py" && std::ranges::count(path, '/') <= 2;
    return is_package ? std::optional("") : std::nullopt;
}

/// The copy links to the same folder, so the build reads its files. Those of a Python package all
/// count; of any other folder, which may take a job's results, only code does.
std::string linked_folder_state(const fs::path& link, bool editable) {
    const bool is_package = path_exists(link / "__init__.py");
    std::string states;
    for (const FoundEntry& entry : project_files(link, {}, true, most_linked_entries)) {
        const fs::path file = link / entry.path;
        const bool counts = is_package || is_build_script(file) || is_compiled_source(file) ||
                            is_one_of(file.extension().string(), {".py", ".pyi"});
        if (entry.kind == FoundEntry::Kind::file && counts) {
            const auto state = editable ? editable_state(file, entry.path) : copied_state(file);
            states += state ? entry.path + '\0' + *state + '\0' : "";
        }
    }
    return states;
}

/// Nothing for a link that does not matter to the build.
std::optional<std::string> link_state(const fs::path& link, const fs::path& top, bool editable) {
    std::string state = editable ? "" : "-> " + fs::read_symlink(link).string();
    if (leads_to_folder(link) && !is_at_or_below(fs::canonical(link).string(), top.string())) {
        try {
            state += linked_folder_state(link, editable);
        } catch (const Error&) {
            state += "unreadable";
        }
    }
    return state.empty() ? std::nullopt : std::optional(state);
}

/// What decides the editable wheel of a project that compiles nothing, besides its pyproject.toml.
/// Only two folders are listed, since the others may hold millions of files.
std::string pure_editable_state(const fs::path& folder) {
    std::string state = read_file_if_present(folder / "setup.cfg").value_or("");
    for (const fs::path& outer : {folder, folder / "src"}) {
        std::set<std::string> packages;
        std::error_code error;
        for (fs::directory_iterator next(outer, error), end; !error && next != end;
             next.increment(error)) {
            if (std::error_code gone;
                next->is_directory(gone) && path_exists(next->path() / "__init__.py")) {
                packages.insert(next->path().filename().string());
            }
        }
        state += '\0' + join({packages.begin(), packages.end()}, "/");
    }
    return state;
}

} // namespace

fs::path local_folder(const LockedPackage& package, const Locate& locate) {
    const Url url = locate(package.url.value());
    if (!url.is_file() || !leads_to_folder(url.file_path())) {
        throw Error(
            ErrorCode::not_found, fmt::format("cannot find the folder of `{}`", package.name),
            {fmt::format("`{}` is no folder on this machine",
                         url.is_file() ? url.file_path().string() : url.without_login().reveal())},
            "copy the folder here, or correct its path in the manifest");
    }
    return fs::canonical(url.file_path());
}

Sha256 local_folder_digest(const fs::path& folder, const FolderView& view, bool editable) {
    Sha256Hasher hasher;
    const auto manifest = editable ? build_part_of_manifest(folder) : std::nullopt;
    if (manifest) {
        hasher.update(toml_inline(*manifest));
        if (is_pure_python(folder, *manifest)) {
            hasher.update(pure_editable_state(folder));
            return hasher.finish();
        }
    }
    for (const FoundEntry& entry : project_files(folder, view, editable)) {
        if (manifest && entry.path == ManifestFile::pyproject().name) {
            continue;
        }
        const fs::path file = folder / entry.path;
        std::optional<std::string> state;
        try {
            if (entry.kind == FoundEntry::Kind::file) {
                state = editable ? editable_state(file, entry.path) : copied_state(file);
            } else if (entry.kind == FoundEntry::Kind::symlink) {
                state = link_state(file, folder, editable);
            }
        } catch (const fs::filesystem_error&) {
            state = "vanished";
        }
        if (state) {
            hasher.update(entry.path + '\0' + *state + '\0');
        }
    }
    return hasher.finish();
}

std::string extensions_in_place(const fs::path& folder) {
    if (const auto own = build_part_of_manifest(folder); own && is_pure_python(folder, *own)) {
        return "";
    }
    std::string stamps;
    for (const FoundEntry& entry : project_files(folder, {}, true)) {
        if (entry.kind == FoundEntry::Kind::file && entry.path.ends_with(".so")) {
            stamps += fmt::format("{} {}\n", entry.path, file_stamp(folder / entry.path));
        }
    }
    return stamps;
}

void copy_local_folder(const fs::path& from, const FolderView& view, const fs::path& to) {
    const std::vector<FoundEntry> entries = project_files(from, view);
    make_directories(to);
    for (const FoundEntry& entry : entries) {
        const fs::path source = from / entry.path;
        const fs::path copy = to / entry.path;
        if (entry.kind == FoundEntry::Kind::folder) {
            make_directories(copy);
        } else if (entry.kind == FoundEntry::Kind::symlink) {
            const fs::path target = fs::weakly_canonical(source);
            fs::create_symlink(rest_below(target.native(), from.native())
                                   ? target.lexically_relative(source.parent_path())
                                   : target,
                               copy);
        } else {
            fs::copy_file(source, copy);
            fs::permissions(copy, static_cast<fs::perms>(is_runnable(source) ? 0755 : 0644));
            fs::last_write_time(copy, fs::last_write_time(source));
        }
    }
}

void archive_local_folder(const fs::path& folder, const FolderView& view, const ByteSink& sink) {
    const std::vector<FoundEntry> entries = project_files(folder, view);
    TarWriter tar(sink);
    for (const FoundEntry& entry : entries) {
        const fs::path file = folder / entry.path;
        TarEntry member{.name = entry.path, .mode = 0755, .modified = fixed_time};
        if (entry.kind == FoundEntry::Kind::folder) {
            member.kind = TarEntry::Kind::folder;
        } else if (entry.kind == FoundEntry::Kind::symlink) {
            member.kind = TarEntry::Kind::symlink;
            const fs::path written = fs::read_symlink(file);
            const fs::path target = fs::weakly_canonical(written.is_absolute() ? written : "/");
            const fs::path top = fs::canonical(folder);
            member.link_target = rest_below(target.native(), top.native())
                                     ? target.lexically_relative((top / entry.path).parent_path())
                                     : written;
        } else {
            member.size = fs::file_size(file);
            member.mode = is_runnable(file) ? 0755 : 0644;
        }
        tar.add(member);
        if (member.kind == TarEntry::Kind::file) {
            const fs::path real = fs::canonical(file);
            Folder(real.parent_path()).read(real.filename(), [&tar](auto part) {
                tar.write(part);
            });
        }
    }
    tar.finish();
}

} // namespace lockstep
