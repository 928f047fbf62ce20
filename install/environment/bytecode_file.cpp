#include "install/environment/bytecode_file.hpp"

#include "base/interrupt.hpp"
#include "base/io/checksums.hpp"
#include "base/lists.hpp"
#include "base/os/file_system.hpp"
#include "base/text.hpp"
#include "install/build/recipe.hpp"
#include "install/environment/derived_file.hpp"
#include "install/tree/bytecode_parts.hpp"
#include "install/tree/inventory.hpp"

#include <algorithm>
#include <ctime>
#include <fcntl.h>
#include <fmt/format.h>
#include <iterator>
#include <map>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::string_view bytecode_file_format = "lockstep bytecode 1\n";
constexpr std::size_t bytecode_checksum_size = 4;

std::string lowest_byte_first(std::uint64_t value, std::size_t size = 8) {
    std::string bytes;
    for (; bytes.size() < size; value >>= 8) {
        bytes += static_cast<char>(value & 0xff);
    }
    return bytes;
}

/// The end of the footer, but for the checksum.
std::string bytecode_file_label(std::string_view generation) {
    return fmt::format("{}{}", generation.substr(0, generation.find('.')), bytecode_file_format);
}

/// The file gets this time, so that its status alone tells whether it was cut, written to or
/// touched, or is in another format.
std::int64_t bytecode_file_time(std::string_view generation, std::uint64_t size) {
    return time_of_contents(Sha256::of(bytecode_file_label(generation) + std::to_string(size)));
}

/// Some sources of a tree, on their way into the file.
struct SourceGroup {
    /// Null for sources that are this tree's alone, such as those that hold its path.
    const LockedPackage* package = nullptr;
    Inventory sources;
    std::vector<std::optional<std::int64_t>> times; ///< none for one that is changed or gone
    BytecodePart part;
};

std::vector<SourceGroup> source_groups(const fs::path& tree, const TreeRequest& request) {
    const std::string site = site_packages_of(request.target, request.options);
    std::map<std::string, Inventory> by_package;
    for (InventoryEntry& entry : load_inventory(tree)) {
        if (entry.kind == FoundEntry::Kind::file && belongs_in_bytecode_part(entry.path, site)) {
            Inventory& group = by_package[entry.identity == entry.sha256 ? entry.package : ""];
            group.push_back(std::move(entry));
        }
    }
    std::vector<SourceGroup> groups;
    for (auto& item : by_package) {
        const auto is_owner = [&item](const auto& each) { return each.name == item.first; };
        groups.push_back({.package = first_where(request.target.packages, is_owner),
                          .sources = std::move(item.second)});
    }
    return groups;
}

/// Lays the file out as the records come.
class BytecodeFileDraft {
public:
    BytecodeFileDraft(const Prefix& prefix, const fs::path& tree)
        : file_(prefix, tree, bytecode_file_name) {}

    void add(const InventoryEntry& source, std::int64_t time, std::string_view record) {
        for (const std::uint64_t number : {file_.size(), std::uint64_t{record.size()}, source.size,
                                           static_cast<std::uint64_t>(time)}) {
            rows_ += lowest_byte_first(number);
        }
        names_ += source.path + '\0';
        ++count_;
        append(record);
    }

    void commit(std::string_view generation) {
        append(rows_ + names_ + lowest_byte_first(file_.size()) + lowest_byte_first(count_) +
               bytecode_file_label(generation));
        append(lowest_byte_first(checksum_, bytecode_checksum_size));
        file_.commit(bytecode_file_time(generation, file_.size()));
    }

private:
    void append(std::string_view bytes) {
        checksum_ = update_crc32(checksum_, bytes);
        file_.write(bytes);
    }

    DerivedFile file_;
    std::string rows_;
    std::string names_;
    std::uint64_t count_ = 0;
    std::uint32_t checksum_ = 0;
};

class BytecodeFileWriter {
public:
    BytecodeFileWriter(const BytecodeFileRequest& request, const PackageSupply& supply)
        : request_(request), supply_(supply), tree_(request.folder()),
          python_(tree_.path() / "bin/python", supply.variables),
          compiles_(is_shared_file_system(tree_.path())) {}

    void run() {
        if (compiles_ && !python_.runs_here()) {
            supply_.reporter.detail("the environment's Python does not run here, so it gets no "
                                    "bytecode file");
            return;
        }
        BytecodeFileDraft draft(request_.prefix, tree_.path());
        fill(draft);
        draft.commit(request_.generation);
    }

private:
    /// Takes a few packages at a time, which bounds the memory and keeps their order.
    void fill(BytecodeFileDraft& draft) {
        constexpr std::size_t packages_at_once = 8;
        std::vector<SourceGroup> groups = source_groups(tree_.path(), request_.tree);
        const Progress progress(supply_.reporter, "compiling", groups.size(),
                                Reporter::Unit::items);
        for (std::size_t begin = 0; begin < groups.size(); begin += packages_at_once) {
            const std::size_t count = std::min(packages_at_once, groups.size() - begin);
            parallel_for(count, [&](std::size_t i) {
                look_at_sources(groups[begin + i]);
                find_code(groups[begin + i]);
                supply_.reporter.advance(1);
            });
            for (std::size_t i = 0; i < count; ++i) {
                check_interrupt();
                add_group(std::exchange(groups[begin + i], {}), draft);
            }
        }
    }

    static void add_group(const SourceGroup& group, BytecodeFileDraft& draft) {
        for (std::size_t i = 0; i < group.sources.size(); ++i) {
            const CompiledSource* code = code_of(group.sources[i], group.part);
            if (const auto& time = group.times[i];
                time && code != nullptr && !code->record.empty()) {
                draft.add(group.sources[i], *time, code->record);
            }
        }
    }

    static const CompiledSource* code_of(const InventoryEntry& source, const BytecodePart& part) {
        const CompiledSource* code = find_path(part, source.path);
        return code != nullptr && code->source == source.sha256 ? code : nullptr;
    }

    /// A row vouches that a file of its size and time is the installed one. In a new tree, only a
    /// recent time can be that of an edit, made through a hard link since the store was checked.
    void look_at_sources(SourceGroup& group) const {
        constexpr std::int64_t nanoseconds = 1'000'000'000;
        constexpr std::time_t day = std::time_t{24} * 60 * 60;
        const std::time_t recent = std::time(nullptr) - day;
        group.times.resize(group.sources.size());
        parallel_runs(group.sources.size(), 256, [&](std::size_t begin, std::size_t end) {
            FolderCursor cursor(tree_);
            for (std::size_t i = begin; i < end; ++i) {
                const InventoryEntry& source = group.sources[i];
                const PathAt place = cursor.at(source.path);
                struct stat status{};
                if (::fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                    S_ISREG(status.st_mode) &&
                    ((!request_.draft.empty() && status.st_mtime < recent) ||
                     tree_.identify(source.path).sha256 == source.sha256)) {
                    group.times[i] = status.st_mtim.tv_sec * nanoseconds + status.st_mtim.tv_nsec;
                }
            }
        });
    }

    void find_code(SourceGroup& group) {
        const std::string name =
            group.package != nullptr
                ? bytecode_part_name(store_anchor(*group.package), request_.tree)
                : "";
        if (!name.empty()) {
            group.part = (request_.given ? decode_bytecode_part(request_.given(name))
                                         : load_bytecode_part(supply_.cache, name))
                             .value_or(BytecodePart());
        }
        // What a pack has brought is not vouched for by a lock, so it stays out of the cache.
        if (compiles_ && compile_rest(group) && !name.empty() && !request_.given) {
            try {
                store_bytecode_part(name, *group.package, group.part, supply_);
            } catch (const Error& error) {
                supply_.reporter.detail(fmt::format("the cache keeps no bytecode of `{}`: {}",
                                                    group.package->name, error.what()));
            }
        }
    }

    /// Whether the part lacked any source. It then holds the group's sources and no others.
    bool compile_rest(SourceGroup& group) {
        std::vector<PythonSource> lacking;
        for (std::size_t i = 0; i < group.sources.size(); ++i) {
            const InventoryEntry& source = group.sources[i];
            if (group.times[i] && code_of(source, group.part) == nullptr) {
                lacking.push_back({source.path, source.path, source.size, source.sha256});
            }
        }
        if (lacking.empty()) {
            return false;
        }
        std::erase_if(group.part, [&group](const CompiledSource& code) {
            const InventoryEntry* source = find_path(group.sources, code.path);
            return source == nullptr || source->sha256 != code.source;
        });
        BytecodePart more = compile_sources(python_, tree_.path(), lacking);
        std::ranges::move(more, std::back_inserter(group.part));
        std::ranges::sort(group.part, {}, &CompiledSource::path);
        return true;
    }

    const BytecodeFileRequest& request_;
    const PackageSupply& supply_;
    Folder tree_;
    BatchPython python_;
    bool compiles_;
};

} // namespace

bool lacks_bytecode_file(const BytecodeFileRequest& request) {
    const fs::path tree = request.folder();
    if (request.tree.options.single_file || !can_use_bytecode_parts(request.tree.target) ||
        site_packages_of(request.tree.target, request.tree.options).empty() ||
        (!request.given && !is_shared_file_system(tree))) {
        return false;
    }
    struct stat status{};
    return ::stat((tree / bytecode_file_name).c_str(), &status) != 0 ||
           status.st_mtime !=
               bytecode_file_time(request.generation, static_cast<std::uint64_t>(status.st_size));
}

void write_bytecode_file(const BytecodeFileRequest& request, const PackageSupply& supply) try {
    BytecodeFileWriter(request, supply).run();
} catch (const Error& error) {
    std::vector<std::string> reasons{error.what()};
    append_all(reasons, error.causes());
    supply.reporter.warning(
        "Python will start slowly, since the environment got no bytecode file: " +
            join(reasons, ": "),
        "the next `lockstep sync` tries again");
}

bool has_damaged_bytecode_file(const fs::path& tree, const Sha256& digest) try {
    if (!path_exists(tree / bytecode_file_name)) {
        return false;
    }
    const File file = File::open_to_read(tree / bytecode_file_name);
    const std::uint64_t size = std::max<std::uint64_t>(file.size(), bytecode_checksum_size);
    std::uint32_t checksum = 0;
    read_in_pieces(
        file, [&checksum](std::string_view piece) { checksum = update_crc32(checksum, piece); }, 0,
        size - bytecode_checksum_size);
    const std::string end = bytecode_file_label(Prefix::generation_name(digest)) +
                            lowest_byte_first(checksum, bytecode_checksum_size);
    return file.read_end(end.size()) != end;
} catch (const Error&) {
    return true;
}

} // namespace lockstep
