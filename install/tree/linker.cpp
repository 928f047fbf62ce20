#include "install/tree/linker.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/file_system.hpp"
#include "base/os/workers.hpp"
#include "install/tree/directory_index.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sendfile.h>
#include <system_error>
#include <unistd.h>
#include <utility>

namespace lockstep {
namespace {

using Kind = PlannedFile::Kind;

constexpr std::uint64_t block_size = 4096;
constexpr std::size_t copy_step = std::size_t{16} << 20;

Descriptor open_source(PathAt place) {
    return Descriptor(openat(place.folder, place.name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
}

/// Places a run of a plan's files, on one thread.
class Placer {
public:
    Placer(const FilePlan& plan, const OutputFolder& tree, LinkMode mode)
        : plan_(plan), tree_(tree), mode_(mode), target_(tree) {}

    InventoryEntry place(const PlannedFile& file) {
        switch (file.kind) {
        case Kind::stored:
            share(file);
            return inventory_entry(plan_, file, file.source->size, file.source->sha256);
        case Kind::symlink:
            make_symlink(file);
            return inventory_entry(plan_, file, file.text.size(), Sha256::of(file.text));
        case Kind::folder:
            return inventory_entry(plan_, file, 0, Sha256());
        default:
            return write(file);
        }
    }

private:
    PathAt source_of(const PlannedFile& file) {
        if (file.package != package_) {
            source_.emplace(store_.emplace(plan_.packages[file.package].folder));
            package_ = file.package;
        }
        return source_->at(file.source->path);
    }

    Descriptor create(const PlannedFile& file) {
        Descriptor output =
            tree_.try_create(target_.at(file.path), private_file_mode(file.executable));
        if (!output) {
            tree_.fail("create", file.path);
        }
        return output;
    }

    /// A single link may fail where others work, as when a file has too many already.
    void share(const PlannedFile& file) {
        const PathAt from = source_of(file);
        if (mode_ == LinkMode::hardlink && file.shareable) {
            const PathAt to = target_.at(file.path);
            if (linkat(from.folder, from.name, to.folder, to.name, 0) == 0) {
                return;
            }
        }
        const Descriptor input = open_source(from);
        if (!input) {
            store_->fail("open", file.source->path);
        }
        Descriptor output = create(file);
        if (mode_ != LinkMode::reflink || !try_reflink(input, output)) {
            copy(file, input, output);
        }
        tree_.finish(std::move(output), file.modified, file.path);
    }

    void copy(const PlannedFile& file, const Descriptor& input, const Descriptor& output) const {
        std::uint64_t copied = 0;
        while (copied < file.source->size) {
            check_interrupt();
            const ssize_t count = sendfile(output.get(), input.get(), nullptr, copy_step);
            if (count < 0 && copied == 0 && (errno == EINVAL || errno == ENOSYS)) {
                store_->read(file.source->path, [&](std::string_view piece) {
                    tree_.write(output, piece, file.path);
                    copied += piece.size();
                });
                break;
            }
            if (count < 0 && errno != EINTR) {
                tree_.fail("write", file.path);
            }
            if (count == 0) {
                break;
            }
            copied += static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
        }
        if (copied != file.source->size) {
            throw Error(ErrorCode::io, fmt::format("`{}` changed in the cache while it was copied",
                                                   file.source->path));
        }
    }

    void make_symlink(const PlannedFile& file) {
        const PathAt place = target_.at(file.path);
        if (symlinkat(file.text.c_str(), place.folder, place.name) != 0) {
            tree_.fail("create the symlink", file.path);
        }
        tree_.set_time(place, file.modified, file.path);
    }

    InventoryEntry write(const PlannedFile& file) {
        Descriptor output = create(file);
        const FileIdentity written = identify_planned_file(
            plan_, file, [&](std::string_view piece) { tree_.write(output, piece, file.path); });
        tree_.finish(std::move(output), file.modified, file.path);
        return inventory_entry(plan_, file, written.size, written.sha256);
    }

    const FilePlan& plan_;
    const OutputFolder& tree_;
    LinkMode mode_;
    FolderCursor target_;
    std::size_t package_ = PlannedFile::no_package;
    std::optional<Folder> store_;
    std::optional<FolderCursor> source_;
};

/// Tries one way of sharing a stored file with the tree. Gives 0, or the `errno` of its failure.
int try_sharing(const fs::path& source, const OutputFolder& tree, LinkMode mode) {
    const PathAt trial{tree.descriptor(), ".lockstep-trial"};
    bool worked = false;
    if (mode == LinkMode::hardlink) {
        worked = linkat(AT_FDCWD, source.c_str(), trial.folder, trial.name, 0) == 0;
    } else if (const Descriptor input = open_source({AT_FDCWD, source.c_str()})) {
        const Descriptor output = tree.try_create(trial, file_mode(false));
        worked = output && try_reflink(input, output);
    }
    const int failure = worked ? 0 : errno;
    unlinkat(trial.folder, trial.name, 0);
    return failure;
}

Space space_for(const FilePlan& plan, LinkMode mode) {
    Space space{.inodes = plan.folders.size()};
    for (const PlannedFile& file : plan.files) {
        const bool linked = mode == LinkMode::hardlink && file.shareable;
        const bool cloned = mode == LinkMode::reflink && file.kind == Kind::stored;
        space.inodes += linked || file.kind == Kind::folder ? 0 : 1;
        if (!linked && !cloned && file.kind != Kind::symlink) {
            space.bytes += (file.size() + block_size - 1) / block_size * block_size;
        }
    }
    return space;
}

/// Splits the files into runs of little work each, those with the most bytes to write first.
std::vector<std::pair<std::size_t, std::size_t>> runs_of(const FilePlan& plan, LinkMode mode) {
    constexpr std::uint64_t cost_of_a_file = 16'384;
    constexpr std::uint64_t cost_of_a_run = 256 * cost_of_a_file;
    std::vector<std::pair<std::size_t, std::size_t>> runs;
    std::size_t heavy = 0;
    std::uint64_t cost = 0;
    for (std::size_t begin = 0, i = 0; i < plan.files.size(); ++i) {
        const PlannedFile& file = plan.files[i];
        cost += cost_of_a_file + (mode != LinkMode::copy && file.shareable ? 0 : file.size());
        if (cost >= cost_of_a_run || i + 1 == plan.files.size()) {
            runs.emplace_back(begin, i + 1);
            if (cost > 8 * cost_of_a_run) {
                std::swap(runs[heavy++], runs.back());
            }
            begin = i + 1;
            cost = 0;
        }
    }
    return runs;
}

} // namespace

Linker::Linker(const fs::path& destination, LinkMode mode, Reporter& reporter)
    : tree_(destination), mode_(mode), reporter_(reporter) {}

void Linker::choose_mode(const FilePlan& plan) {
    const auto can_serve = [](const auto& file) { return file.shareable && file.size() > 0; };
    auto sample = std::ranges::find_if(plan.files, can_serve);
    // Files that only pass through can be linked, even if those of the cache must be copied.
    if (const fs::path passing = tree_.path() / passing_cache_name; path_exists(passing)) {
        const auto near = std::ranges::find_if(plan.files, [&](const PlannedFile& file) {
            return can_serve(file) &&
                   rest_below(plan.packages[file.package].folder.native(), passing.native());
        });
        sample = near != plan.files.end() ? near : sample;
    }
    if (std::exchange(chosen_, true) || mode_ == LinkMode::copy) {
        return;
    }
    if (sample == plan.files.end()) {
        mode_ = mode_ == LinkMode::automatic ? LinkMode::hardlink : mode_;
        return;
    }
    const fs::path source = plan.packages[sample->package].folder / sample->source->path;
    int failure = 0;
    for (const LinkMode mode : {LinkMode::reflink, LinkMode::hardlink}) {
        if (mode_ != LinkMode::automatic && mode_ != mode) {
            continue;
        }
        failure = try_sharing(source, tree_, mode);
        if (failure == 0 || failure == EMLINK) {
            mode_ = mode;
            return;
        }
    }
    if (failure == EXDEV) {
        reporter_.warning("the cache is on another file system than the environment, so files are "
                          "copied instead of linked",
                          "to save time and space, set `LOCKSTEP_CACHE_DIR` to a folder on the "
                          "environment's file system; `--link-mode copy` silences this");
    } else {
        reporter_.note(fmt::format("files are copied, since a {} to the cache failed: {}",
                                   mode_ == LinkMode::reflink ? "reflink" : "hard link",
                                   std::generic_category().message(failure)));
    }
    mode_ = LinkMode::copy;
}

void Linker::make_folders(const std::vector<std::string>& folders) const {
    std::vector<std::vector<const std::string*>> levels;
    for (const std::string& folder : folders) {
        const auto depth = static_cast<std::size_t>(std::count(folder.begin(), folder.end(), '/'));
        levels.resize(std::max(levels.size(), depth + 1));
        levels[depth].push_back(&folder);
    }
    for (const std::vector<const std::string*>& level : levels) {
        parallel_for_in_runs(level.size(), 32, [&](std::size_t i) {
            if (!tree_.try_make_folder(*level[i])) {
                tree_.fail("create the folder", *level[i]);
            }
        });
    }
}

Inventory Linker::place(const FilePlan& plan, const std::string& step) {
    choose_mode(plan);
    require_space(tree_.path(), space_for(plan, mode_), "installing",
                  "free some space, or install elsewhere with `--prefix`");
    const Progress progress(reporter_, step, plan.files.size(), Reporter::Unit::items);
    make_folders(plan.folders);
    Inventory inventory(plan.files.size());
    const auto runs = runs_of(plan, mode_);
    parallel_for(runs.size(), [&](std::size_t run) {
        const auto [begin, end] = runs[run];
        Placer placer(plan, tree_, mode_);
        for (std::size_t i = begin; i < end; ++i) {
            inventory[i] = placer.place(plan.files[i]);
        }
        reporter_.advance(end - begin);
    });
    return inventory;
}

void Linker::seal(const Inventory& inventory, const std::vector<std::string>& folders) const {
    const auto write = [this](const char* name, const std::string& bytes) {
        Descriptor output = tree_.try_create({tree_.descriptor(), name}, file_mode(false));
        if (!output) {
            tree_.fail("create", name);
        }
        tree_.write(output, bytes, name);
        tree_.finish(std::move(output), fixed_time, name);
    };
    write(inventory_name, encode_inventory(inventory));
    write(directory_index_name, encode_directory_index(inventory, folders));
    parallel_for_in_runs(folders.size(), 256, [&](std::size_t i) {
        tree_.set_time({tree_.descriptor(), folders[i].c_str()}, fixed_time, folders[i]);
    });
    tree_.set_time({tree_.descriptor(), "."}, fixed_time, "");
}

} // namespace lockstep
