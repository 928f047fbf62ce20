#include "install/node/partial_copy.hpp"

#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/os/file_system.hpp"
#include "base/text.hpp"
#include "install/environment/bytecode_file.hpp"
#include "install/environment/edits.hpp"
#include "install/environment/start_file.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/plan/layout.hpp"

#include <algorithm>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

Error unusable_for_copies(const std::string& reason) {
    return {ErrorCode::invalid_input, reason, {}, "`lockstep verify --repair` mends it"};
}

bool is_interpreter(const InventoryEntry& entry) {
    return entry.kind == FoundEntry::Kind::file && entry.path.starts_with("bin/python") &&
           entry.path.find_first_not_of("0123456789.t", sizeof("bin/python") - 1) ==
               std::string::npos;
}

class PartialCopy {
public:
    PartialCopy(const PartialCopyRequest& request, const fs::path& tree)
        : request_(request), origin_(request.prefix.folder(request.generation)), tree_(tree),
          record_(read_generation_record(origin_).value()),
          site_(site_packages_of(request.target, record_.options)),
          inventory_(load_inventory(origin_)), is_real_(inventory_.size(), 0) {}

    void make() {
        choose();
        StartFile start = checked([this] { return StartFile(origin_, record_.digest); });
        for (const std::string& folder : folders_) {
            if (!folder.empty() && !tree_.try_make_folder(folder)) {
                tree_.fail("create the folder", folder);
            }
        }
        copy_files(start);
        Inventory placed = link_the_rest(start.symlinks());
        write_hook_sources(request_.generation,
                           {request_.target, origin_, record_.options, request_.prefix.path()},
                           tree_.path());
        std::ranges::sort(placed, {}, &InventoryEntry::path);
        FolderCursor cursor(tree_);
        write(cursor, {.path = inventory_name}, fixed_time, encode_inventory(placed));
        // The hook trusts the bytecode of sources whose status is no newer than this file's.
        ::fchmodat(tree_.descriptor(), bytecode_file_name, file_mode(false), 0);
    }

private:
    template <typename Step>
    static std::invoke_result_t<Step> checked(const Step& step) try {
        return step();
    } catch (const Error& error) {
        if (error.code() == ErrorCode::no_space || error.code() == ErrorCode::io) {
            throw;
        }
        throw unusable_for_copies(fmt::format("its `{}` is damaged", start_file_name));
    }

    bool may_be_real(const InventoryEntry& entry) const {
        return entry.kind == FoundEntry::Kind::file &&
               !request_.starts.edited_packages.contains(entry.package) &&
               !request_.starts.changed.contains(entry.path);
    }

    void choose() {
        Space needed;
        add_folders(site_);
        add_folders("bin");
        for (const InventoryEntry& entry : inventory_) {
            const bool is_small = belongs_in_start_file(entry, site_);
            if (is_interpreter(entry) && !may_be_real(entry)) {
                throw Error(ErrorCode::unsupported, "its Python is open for editing");
            }
            // A library that is loaded through a symlink must find the copy's others beside it.
            if (entry.kind == FoundEntry::Kind::symlink && rest_below(entry.path, site_)) {
                add_folders(folder_of(entry.path));
            }
            if (may_be_real(entry) && (is_small || is_interpreter(entry) ||
                                       request_.starts.libraries.contains(entry.path))) {
                add_folders(folder_of(entry.path));
                needed = {needed.bytes + 2 * entry.size, needed.inodes + 2};
                if (!is_small) {
                    large_.push_back(&entry);
                }
            }
        }
        require_space(tree_.path(), needed, "a copy that leaves half of it to the job", "");
        std::ranges::sort(large_, std::greater<>(), &InventoryEntry::size);
    }

    void add_folders(std::string_view folder) {
        while (folders_.emplace(folder).second && !folder.empty()) {
            folder = folder_of(folder);
        }
    }

    void copy_files(StartFile& start) {
        const std::size_t unpackers = usable_cores();
        parallel_for(large_.size() + 1 + unpackers, [&](std::size_t i) {
            if (i < large_.size()) {
                copy_large_file(*large_[i]);
            } else if (i == large_.size()) {
                copy_bytecode();
            } else {
                checked([&] { unpack(start); });
            }
        });
    }

    void unpack(StartFile& start) {
        FolderCursor cursor(tree_);
        while (start.visit_next([&](const std::string& path, auto modified, auto bytes) {
            const InventoryEntry* entry = find_path(inventory_, path);
            if (entry == nullptr || Sha256::of(bytes) != entry->sha256) {
                throw Error(ErrorCode::hash_mismatch, path);
            }
            if (may_be_real(*entry) && belongs_in_start_file(*entry, site_)) {
                write(cursor, *entry, modified, bytes);
                mark_real(*entry);
            }
        })) {
        }
    }

    void mark_real(const InventoryEntry& entry) {
        is_real_[static_cast<std::size_t>(&entry - inventory_.data())] = 1;
    }

    Descriptor create(FolderCursor& cursor, const InventoryEntry& entry) const {
        Descriptor output = tree_.try_create(cursor.at(entry.path), file_mode(entry.executable));
        if (!output) {
            tree_.fail("create", entry.path);
        }
        return output;
    }

    void write(FolderCursor& cursor, const InventoryEntry& entry, std::int64_t modified,
               std::string_view bytes) const {
        Descriptor output = create(cursor, entry);
        tree_.write(output, bytes, entry.path);
        tree_.finish(std::move(output), modified, entry.path);
    }

    /// Gives each piece to `check` too.
    void copy(const InventoryEntry& entry, const ByteSink& check) const {
        const File input = File::open_to_read(origin_ / entry.path);
        struct stat status{};
        ::fstat(input.descriptor(), &status);
        FolderCursor cursor(tree_);
        Descriptor output = create(cursor, entry);
        read_in_pieces(input, [&](std::string_view piece) {
            check_interrupt();
            check(piece);
            tree_.write(output, piece, entry.path);
        });
        tree_.finish(std::move(output), status.st_mtime, entry.path);
    }

    void copy_large_file(const InventoryEntry& entry) {
        Sha256Hasher hasher;
        copy(entry, [&hasher](std::string_view piece) { hasher.update(piece); });
        if (hasher.finish() != entry.sha256) {
            throw Error(ErrorCode::hash_mismatch,
                        fmt::format("`{}` is not the file that was installed",
                                    (origin_ / entry.path).string()),
                        {}, "run `lockstep verify --repair`");
        }
        mark_real(entry);
    }

    /// The hook checks each module's code as it takes it.
    void copy_bytecode() const {
        if (path_exists(origin_ / bytecode_file_name)) {
            copy({.path = bytecode_file_name}, [](std::string_view) {});
        }
    }

    /// Gives all that the copy then holds.
    Inventory link_the_rest(const std::map<std::string, std::string>& symlinks) const {
        Inventory placed;
        std::map<std::string, std::string> links;
        for (std::size_t i = 0; i < inventory_.size(); ++i) {
            const InventoryEntry& entry = inventory_[i];
            if (is_real_[i] != 0) {
                placed.push_back(entry);
                continue;
            }
            std::string path = entry.path;
            while (!folders_.contains(folder_of(path))) {
                path = std::string(folder_of(path));
            }
            const auto own = symlinks.find(path);
            const bool is_own = own != symlinks.end() && Sha256::of(own->second) == entry.sha256;
            if (!folders_.contains(path) && !links.contains(path) &&
                name_of(path) != "__pycache__") {
                links[path] = is_own ? own->second : (origin_ / path).string();
            }
        }
        add_extras(links);
        for (const auto& [path, target] : links) {
            make_symlink(target, tree_.path() / path);
            const Sha256 sha256 = Sha256::of(target);
            placed.push_back(
                {path, FoundEntry::Kind::symlink, false, target.size(), sha256, sha256});
        }
        for (const std::string& folder : folders_) {
            if (!folder.empty()) {
                placed.push_back({.path = folder, .kind = FoundEntry::Kind::folder});
            }
        }
        return placed;
    }

    /// What others have put in site-packages, and in folders that programs have found changed.
    void add_extras(std::map<std::string, std::string>& links) const {
        std::set<std::string> listed = request_.starts.changed;
        listed.insert(site_);
        for (const std::string& folder : listed) {
            for (const std::string& name : folders_.contains(folder) ? names_in(origin_ / folder)
                                                                     : std::vector<std::string>()) {
                const std::string path = (fs::path(folder) / name).string();
                if (!is_ignored(path) && !folders_.contains(path) &&
                    find_path(inventory_, path) == nullptr) {
                    links.emplace(path, origin_ / path);
                }
            }
        }
    }

    const PartialCopyRequest& request_;
    fs::path origin_;
    OutputFolder tree_;
    GenerationRecord record_;
    std::string site_;
    Inventory inventory_;
    std::vector<char> is_real_; ///< for each entry; threads write to it
    std::vector<const InventoryEntry*> large_;
    std::set<std::string, std::less<>> folders_; ///< the real ones, and "" for the top
};

} // namespace

EarlierStarts EarlierStarts::of(const Prefix& prefix, const std::string& generation) {
    EarlierStarts starts{.edited_packages = lockstep::edited_packages(prefix.folder(generation))};
    const fs::path path = prefix.uses() / fmt::format("started-{}", ::geteuid());
    // Anyone may make a file in that folder.
    Descriptor open(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (!open || ::fstat(open.get(), &status) != 0 || status.st_uid != ::geteuid()) {
        return starts;
    }
    const std::string text =
        read_part(File(path, std::move(open)), 0, static_cast<std::size_t>(status.st_size));
    for (std::string_view line : split(text, '\n')) {
        const std::string_view first = take_field(line, '\t');
        if (line.empty()) {
            starts.libraries.emplace(first);
        } else if (first == generation) {
            starts.changed.emplace(line);
        }
    }
    return starts;
}

std::string EarlierStarts::variant() const {
    return fmt::format("{}\t{}", join({changed.begin(), changed.end()}, "\n"),
                       join({edited_packages.begin(), edited_packages.end()}, "\n"));
}

void make_partial_copy(const PartialCopyRequest& request, const fs::path& link) {
    const fs::path tree = Prefix(link).folder(request.generation);
    make_directories(tree);
    PartialCopy(request, tree).make();
    make_symlink(tree.filename(), link);
}

} // namespace lockstep
