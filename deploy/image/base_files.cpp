#include "deploy/image/base_files.hpp"

#include "base/archive/tar_writer.hpp"
#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/store/contents.hpp"
#include "install/store/folder.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <array>
#include <fcntl.h>
#include <sys/stat.h>

namespace lockstep::deploy {
namespace {

constexpr std::string_view whiteout_mark = ".wh.";
constexpr std::string_view opaque_mark = ".wh..wh..opq";
constexpr std::uint64_t largest_libc = 64'000'000;

std::string root_relative(const std::string& name) {
    std::string path = fs::path('/' + name).lexically_normal().string();
    path.erase(0, path.find_first_not_of('/'));
    if (path.ends_with('/')) {
        path.pop_back();
    }
    return path;
}

bool lies_in(std::string_view path, std::string_view folder) {
    return folder.empty() || (path.starts_with(folder) &&
                              (path.size() == folder.size() || path[folder.size()] == '/'));
}

/// Only where the dynamic loader looks: `lib`, `lib64` or `lib/TRIPLET`, also under `usr`.
bool is_system_libc(std::string_view path) {
    path.remove_prefix(path.starts_with("usr/") ? 4 : 0);
    const std::string_view name = name_of(path);
    return (path.starts_with("lib/") || path.starts_with("lib64/")) &&
           std::ranges::count(path, '/') <= 2 &&
           (name == "libc.so.6" || glob_matches("libc-2.*.so", name));
}

bool is_system_shell(std::string_view path) {
    return path == "bin/sh" || path == "usr/bin/sh";
}

std::optional<BaseSurvey::Libc> read_libc(TarReader& reader) {
    const std::string bytes = read_all(reader);
    // 64 bits and little-endian, as all of lockstep's platforms are.
    if (bytes.size() < 20 || !bytes.starts_with("\177ELF\2\1")) {
        return std::nullopt;
    }
    const auto machine = static_cast<unsigned char>(bytes[18]);
    return BaseSurvey::Libc{machine == 62    ? "amd64"
                            : machine == 183 ? "arm64"
                            : machine == 21  ? "ppc64le"
                                             : "another architecture",
                            glibc_version_in(bytes)};
}

bool is_apptainer_addition(std::string_view path) {
    constexpr std::array<std::string_view, 7> names{
        ".singularity.d", "singularity", "environment", ".exec", ".run", ".shell", ".test"};
    return contains(names, path.substr(0, path.find('/')));
}

} // namespace

void visit_tar_file(const fs::path& path,
                    const std::function<void(const TarEntry&, TarReader&)>& visit) {
    const FileBytes bytes(path);
    TarReader reader(bytes, 0, bytes.size());
    while (std::optional<TarEntry> entry = reader.next()) {
        entry->name = root_relative(entry->name);
        visit(*entry, reader);
    }
}

void archive_root_folder(const fs::path& root, const fs::path& layer) {
    const Folder folder(root);
    File output(layer, O_WRONLY | O_CREAT | O_EXCL);
    TarWriter tar([&output](std::string_view bytes) { output.write(bytes); });
    for (const FoundEntry& found : list_tree(folder)) {
        check_interrupt();
        struct stat status{};
        if (found.kind == FoundEntry::Kind::special || is_apptainer_addition(found.path)) {
            continue;
        }
        if (fstatat(folder.descriptor(), found.path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
            folder.fail("read", found.path);
        }
        // The owners are lost, so a set-ID bit would hand out root's rights.
        TarEntry entry{.name = found.path, .mode = status.st_mode & 01777U, .modified = fixed_time};
        if (found.kind == FoundEntry::Kind::file) {
            entry.size = static_cast<std::uint64_t>(status.st_size);
            entry.modified = status.st_mtime;
            tar.add(entry);
            folder.read(found.path, [&tar](std::string_view piece) { tar.write(piece); });
            continue;
        }
        const bool is_link = found.kind == FoundEntry::Kind::symlink;
        entry.kind = is_link ? TarEntry::Kind::symlink : TarEntry::Kind::folder;
        entry.link_target = is_link ? fs::read_symlink(root / found.path).string() : "";
        tar.add(entry);
    }
    tar.finish();
    output.close();
}

std::optional<Level> glibc_version_in(std::string_view library) {
    constexpr std::string_view lead = "release version ";
    for (std::size_t at = 0; (at = library.find("GNU C Library", at)) != std::string_view::npos;
         ++at) {
        std::string_view line = library.substr(at, 200);
        if (const std::size_t start = line.find(lead); start != std::string_view::npos) {
            line.remove_prefix(start + lead.size());
            const auto numbers = split(line.substr(0, line.find_first_not_of("0123456789.")), '.');
            const auto major = parse_unsigned(numbers[0]);
            const auto minor = numbers.size() > 1 ? parse_unsigned(numbers[1]) : std::nullopt;
            if (major && minor) {
                return Level{static_cast<unsigned>(*major), static_cast<unsigned>(*minor)};
            }
        }
    }
    return std::nullopt;
}

void BaseSurvey::add_layer(const fs::path& layer) {
    ++layers_;
    visit_tar_file(layer, [this](const TarEntry& entry, TarReader& reader) {
        const std::string& path = entry.name;
        if (name_of(path).starts_with(whiteout_mark)) {
            hide(std::string(folder_of(path)), name_of(path));
        } else if (is_system_libc(path) && entry.size <= largest_libc) {
            seen_[path] = {entry, layers_, read_libc(reader)};
        } else if (lies_in(prefix_, path) || lies_in(path, prefix_) || is_system_shell(path)) {
            seen_[path] = {entry, layers_};
        }
    });
}

void BaseSurvey::hide(const std::string& folder, std::string_view marker) {
    const bool opaque = marker == opaque_mark;
    const std::string hidden =
        opaque ? folder : (fs::path(folder) / marker.substr(whiteout_mark.size())).string();
    std::erase_if(seen_, [&](const auto& item) {
        return item.second.layer < layers_ && lies_in(item.first, hidden) &&
               (!opaque || item.first != hidden);
    });
}

std::vector<BaseSurvey::Libc> BaseSurvey::libcs() const {
    std::vector<Libc> found;
    for (const auto& [path, seen] : seen_) {
        if (seen.libc) {
            found.push_back(*seen.libc);
        }
    }
    return found;
}

bool BaseSurvey::has_shell() const {
    return std::ranges::any_of(seen_, [](const auto& item) { return is_system_shell(item.first); });
}

const TarEntry* BaseSurvey::find(const std::string& path) const {
    const Seen* seen = find_in(seen_, path);
    return seen != nullptr ? &seen->entry : nullptr;
}

std::string BaseSurvey::occupant() const {
    for (const auto& [path, seen] : seen_) {
        if (lies_in(path, prefix_) && seen.entry.kind != TarEntry::Kind::folder) {
            return path;
        }
    }
    return "";
}

} // namespace lockstep::deploy
