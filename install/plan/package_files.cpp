#include "base/error.hpp"
#include "install/plan/parts.hpp"
#include "install/plan/shebang.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

using Kind = PlannedFile::Kind;
using Use = StoredFile::Use;

Kind kind_of(const StoredFile& file) {
    if (file.kind != StoredFile::Kind::file) {
        return file.kind == StoredFile::Kind::symlink ? Kind::symlink : Kind::folder;
    }
    return file.use == Use::link || file.use == Use::copy ? Kind::stored : Kind::rewritten;
}

/// Programs copy such a file with its mode and then write to the copy, as `python -m venv` does.
/// That fails for a hard link, which is read-only.
bool is_template(const StoredFile& file) {
    constexpr std::uint64_t largest = 1'000'000;
    constexpr std::array<std::string_view, 4> code{".py", ".h", ".pyc", ".hpp"};
    constexpr std::array<std::string_view, 12> endings{".c",    ".cfg", ".conf",     ".in",
                                                       ".info", ".ini", ".template", ".tmpl",
                                                       ".toml", ".tpl", ".yaml",     ".yml"};
    constexpr std::array<std::string_view, 4> folders{"/venv/scripts/", "/template", "/configs/",
                                                      "/skel/"};
    const auto ends = [&file](std::string_view end) { return file.path.ends_with(end); };
    const auto holds = [&file](std::string_view part) {
        return file.path.find(part) != std::string::npos;
    };
    return file.size <= largest && std::ranges::none_of(code, ends) &&
           (std::ranges::any_of(endings, ends) || std::ranges::any_of(folders, holds));
}

void require_room_for_prefix(const TreeLayout& layout, const StoredFile& file) {
    if (file.use == Use::binary_prefix && layout.prefix.size() > file.detail.size()) {
        throw Error(
            ErrorCode::unsupported, "the environment's path is too long",
            {fmt::format("the binary file `{}` has room for a prefix of {} bytes, and `{}` "
                         "has {}",
                         file.path, file.detail.size(), layout.prefix, layout.prefix.size())},
            "install at a shorter path with `--prefix`, or move the project");
    }
}

std::string entry_point_script(const TreeLayout& layout, const EntryPoint& point) {
    return script_header(layout.absolute(layout.python)) +
           fmt::format("import sys\n"
                       "from {} import {}\n"
                       "\n"
                       "if __name__ == \"__main__\":\n"
                       "    sys.exit({}())\n",
                       point.module, point.function.substr(0, point.function.find('.')),
                       point.function);
}

/// Of a package's own files with one path, the last stays.
void sort_and_merge(std::vector<PlannedFile>& files) {
    const auto by_path = [](const PlannedFile& a, const PlannedFile& b) { return a.path < b.path; };
    // Nearly all are in order already: only moved members and entry points are not.
    const auto unsorted = std::is_sorted_until(files.begin(), files.end(), by_path);
    std::stable_sort(unsorted, files.end(), by_path);
    std::inplace_merge(files.begin(), unsorted, files.end(), by_path);
    const auto kept = std::unique(files.rbegin(), files.rend(),
                                  [](const auto& a, const auto& b) { return a.path == b.path; });
    files.erase(files.begin(), kept.base());
}

} // namespace

std::vector<PlannedFile> place_package(const FilePlan& plan, std::size_t package) {
    const StoredPackage& stored = plan.packages[package];
    if (needs_python(stored) && plan.layout.python.empty()) {
        throw Error(ErrorCode::invalid_input, "it needs Python, and the environment has none", {},
                    "set `python` in the manifest, and run `lockstep lock`");
    }
    std::vector<PlannedFile> files;
    files.reserve(stored.contents->files.size() + stored.contents->entry_points.size() + 3);
    for (const StoredFile& file : stored.contents->files) {
        require_room_for_prefix(plan.layout, file);
        const bool is_file = file.kind == StoredFile::Kind::file;
        files.push_back({.path = plan.layout.place(stored, file.path),
                         .kind = kind_of(file),
                         .executable = file.executable,
                         .shareable = is_file && file.use == Use::link && !is_template(file),
                         .modified = file.modified,
                         .package = package,
                         .source = is_file ? &file : nullptr,
                         .text = is_file ? std::string() : file.detail});
    }
    if (needs_python(stored)) {
        for (const EntryPoint& point : stored.contents->entry_points) {
            files.push_back({.path = "bin/" + point.name,
                             .executable = true,
                             .package = package,
                             .text = entry_point_script(plan.layout, point)});
        }
    }
    sort_and_merge(files);
    return files;
}

} // namespace lockstep
