#include "install/environment/edits.hpp"

#include "base/interrupt.hpp"
#include "base/io/atomic.hpp"
#include "base/io/bytes.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/tree/inventory.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr const char* edited_file = ".lockstep-edited";

void set_edited_packages(const fs::path& folder, const std::set<std::string>& packages) {
    if (packages.empty()) {
        remove_tree(folder / edited_file);
    } else {
        write_file_atomically(folder / edited_file,
                              join({packages.begin(), packages.end()}, "\n") + '\n',
                              Durability::durable);
    }
}

/// Replaces `to` in one step. The copy keeps its time, on which bytecode depends.
void place_private_copy(const Prefix& prefix, const fs::path& from, const fs::path& to) {
    check_interrupt();
    ::unlink((prefix.work() / "copy").c_str());
    AtomicFile copy(prefix.work() / "copy", to);
    read_in_pieces(File::open_to_read(from),
                   [&copy](std::string_view piece) { copy.write(piece); });
    fs::permissions(copy.draft(), fs::status(from).permissions() | fs::perms::owner_write);
    fs::last_write_time(copy.draft(), fs::last_write_time(from));
    copy.commit(to);
}

Inventory regular_files_of(const fs::path& folder, Inventory files,
                           const std::set<std::string>& packages) {
    std::erase_if(files, [&](const InventoryEntry& entry) {
        return !packages.contains(entry.package) || entry.kind != FoundEntry::Kind::file ||
               !fs::is_regular_file(fs::symlink_status(folder / entry.path));
    });
    return files;
}

std::vector<std::string> code_places_among(const Inventory& files) {
    constexpr std::string_view site = "/site-packages/";
    std::set<std::string> places;
    for (const InventoryEntry& entry : files) {
        if (const std::size_t at = entry.path.find(site);
            at != std::string::npos && entry.path.ends_with(".py")) {
            places.insert(entry.path.substr(0, entry.path.find('/', at + site.size())));
        }
    }
    return {places.begin(), places.end()};
}

/// Those of these packages' files that differ from the installed ones, and new ones among their
/// code.
std::vector<std::string> changed_files(const fs::path& folder,
                                       const std::set<std::string>& packages) {
    const Inventory inventory = load_inventory(folder);
    const Inventory files = regular_files_of(folder, inventory, packages);
    std::vector<std::string> paths;
    for (const InventoryEntry& entry : files) {
        if (Sha256::of_file(folder / entry.path) != entry.sha256) {
            paths.push_back(entry.path);
        }
    }

    for (const std::string& place : code_places_among(files)) {
        if (!fs::is_directory(folder / place)) {
            continue;
        }
        for (const FoundEntry& found : list_tree(Folder(folder / place))) {
            std::string path = place + '/' + found.path;
            if (found.kind == FoundEntry::Kind::file && !is_ignored(path) &&
                find_path(inventory, path) == nullptr) {
                paths.push_back(std::move(path));
            }
        }
    }
    return paths;
}

/// A local folder has no hash in the lock, so its build counts as the same.
bool is_locked_alike(const std::string& name, const LockedTarget& one, const LockedTarget& other) {
    const auto hashes = [&name](const LockedTarget& target) {
        std::vector<std::optional<Sha256>> found;
        for (const LockedPackage& package : target.packages) {
            if (package.name == name) {
                found.push_back(package.file() != nullptr ? package.file()->sha256 : std::nullopt);
            }
        }
        return found;
    };
    return hashes(one) == hashes(other);
}

} // namespace

std::set<std::string> edited_packages(const fs::path& folder) {
    const std::string text = read_file_if_present(folder / edited_file).value_or("");
    const std::vector<std::string_view> names = split_words(text);
    return {names.begin(), names.end()};
}

std::set<std::string> packages_named(const LockedTarget& target, const std::string& name) {
    const std::string project = pypi::normalize_name(name);
    std::set<std::string> found;
    for (const LockedPackage& package : target.packages) {
        if (pypi::normalize_name(package.name) == project || package.installs(project)) {
            found.insert(package.name);
        }
    }
    if (found.empty()) {
        const auto near =
            nearest(project,
                    transformed(target.packages, [](const auto& each) { return each.name.str(); }));
        throw Error(ErrorCode::not_found, fmt::format("`{}` is not installed", name), {},
                    near ? fmt::format("did you mean `{}`?", *near)
                         : "`lockstep list` shows the packages' names");
    }
    return found;
}

std::vector<std::string> code_places(const fs::path& folder,
                                     const std::set<std::string>& packages) {
    return code_places_among(regular_files_of(folder, load_inventory(folder), packages));
}

void open_for_editing(const Prefix& prefix, const std::string& generation,
                      const std::set<std::string>& packages) {
    const fs::path folder = prefix.folder(generation);
    make_directories(prefix.work());
    Inventory inventory = load_inventory(folder);
    for (const InventoryEntry& entry : regular_files_of(folder, inventory, packages)) {
        const fs::path file = folder / entry.path;
        if (fs::hard_link_count(file) > 1) {
            place_private_copy(prefix, file, file);
        } else {
            fs::permissions(file, fs::perms::owner_write, fs::perm_options::add);
        }
    }
    std::set<std::string> all = edited_packages(folder);
    all.insert(packages.begin(), packages.end());
    set_edited_packages(folder, all);
    list_shared_sources(prefix, generation, folder, std::move(inventory));
}

void carry_edits(const Prefix& prefix, const std::string& from, const std::string& to,
                 const std::set<std::string>& ended, Reporter& reporter) {
    const fs::path source = prefix.folder(from);
    const fs::path destination = prefix.folder(to);
    std::set<std::string> packages = edited_packages(source);
    std::erase_if(packages, [&](const std::string& name) { return ended.contains(name); });
    if (!edited_packages(destination).empty()) {
        set_edited_packages(destination, {});
    }
    if (packages.empty()) {
        return;
    }
    const auto before = read_installed_target(source);
    const auto after = read_installed_target(destination);
    const auto old_record = read_generation_record(source);
    const auto new_record = read_generation_record(destination);
    const bool can_compare =
        before && after && old_record && new_record && fs::exists(source / inventory_name);
    std::erase_if(packages, [&](const std::string& name) {
        const bool ends = !can_compare || !is_locked_alike(name, *before, *after);
        if (ends) {
            reporter.note(fmt::format("`{}` is installed afresh, which ends its edit; the changed "
                                      "files go to `kept` when `{}` is removed",
                                      name, source.string()));
        }
        return ends;
    });
    if (packages.empty()) {
        return;
    }
    open_for_editing(prefix, to, packages);
    // The same wheel may now lie under another version of Python.
    const std::string old_site = site_packages_of(*before, old_record->options);
    const std::string new_site = site_packages_of(*after, new_record->options);
    for (const std::string& path : changed_files(source, packages)) {
        const bool moves = !old_site.empty() && path.starts_with(old_site + '/');
        const fs::path file =
            destination / (moves ? new_site + path.substr(old_site.size()) : path);
        make_directories(file.parent_path());
        place_private_copy(prefix, source / path, file);
        if (path.starts_with("bin/")) {
            if (const std::string text = read_file(file); text.starts_with("#!")) {
                write_file_atomically(file,
                                      replace_all(text, source.string(), destination.string()));
            }
        }
    }
}

} // namespace lockstep
