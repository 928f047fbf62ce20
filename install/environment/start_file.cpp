#include "install/environment/start_file.hpp"

#include "base/archive/compress.hpp"
#include "base/archive/decompress.hpp"
#include "base/interrupt.hpp"
#include "base/io/binary.hpp"
#include "base/os/file_system.hpp"
#include "base/text.hpp"
#include "install/environment/derived_file.hpp"
#include "install/environment/generation.hpp"
#include "install/plan/layout.hpp"
#include "install/tree/bytecode_parts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::string_view start_format = "lockstep start 1\n";

struct StartMember {
    std::string path;
    std::int64_t modified = 0;
    std::uint64_t size = 0;
};

Error damaged_start_file(const char* /*reason*/ = nullptr) {
    return {ErrorCode::hash_mismatch, fmt::format("`{}` is damaged", start_file_name)};
}

/// The file gets this time, so that its status alone tells whether it was cut or written to.
std::int64_t start_file_time(const TreeRequest& request, std::uint64_t size) {
    const Sha256 digest = generation_digest(request.target, request.options);
    return time_of_contents(Sha256::of(fmt::format("{}{}{}", start_format, digest.hex(), size)));
}

std::string with_its_size(const std::string& document) {
    Encoder out;
    out.fixed(std::uint64_t{document.size()});
    out.raw(document);
    return std::move(out).take();
}

std::string start_heading(const Sha256& digest, const Inventory& inventory, const fs::path& tree) {
    Encoder out(start_format);
    out.digest(digest);
    for (const InventoryEntry& entry : inventory) {
        if (entry.kind == FoundEntry::Kind::symlink) {
            out.fields(entry.path, symlink_target(tree / entry.path).string());
        }
    }
    return std::move(out).finish();
}

/// Leaves out a file that is gone or has been changed, which nodes then take from the tree.
std::string start_document(const std::vector<const InventoryEntry*>& entries, const Folder& tree) {
    constexpr int level = 1;
    std::vector<StartMember> members;
    std::string contents;
    FolderCursor cursor(tree);
    for (const InventoryEntry* entry : entries) {
        const PathAt place = cursor.at(entry->path);
        Descriptor open(::openat(place.folder, place.name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
        struct stat status{};
        if (!open || ::fstat(open.get(), &status) != 0) {
            continue;
        }
        const std::string bytes = read_part(File(entry->path, std::move(open)), 0, entry->size + 1);
        if (Sha256::of(bytes) == entry->sha256) {
            members.push_back({entry->path, status.st_mtime, entry->size});
            contents += bytes;
        }
    }
    Encoder out(start_format);
    for (const StartMember& member : out.list(members)) {
        out.fields(member.path, member.modified, member.size);
    }
    out.raw(zstd_compressed(contents, level));
    return std::move(out).finish();
}

std::vector<std::vector<const InventoryEntry*>> start_batches(const Inventory& inventory,
                                                              std::string_view site) {
    constexpr std::uint64_t batch_size = std::uint64_t{2} << 20;
    std::vector<std::vector<const InventoryEntry*>> batches;
    std::uint64_t size = batch_size;
    for (const InventoryEntry& entry : inventory) {
        if (belongs_in_start_file(entry, site)) {
            if (size >= batch_size) {
                batches.emplace_back();
                size = 0;
            }
            batches.back().push_back(&entry);
            size += entry.size;
        }
    }
    return batches;
}

} // namespace

bool belongs_in_start_file(const InventoryEntry& entry, std::string_view site) {
    const std::string_view path = entry.path;
    if (entry.kind != FoundEntry::Kind::file || entry.size > largest_start_member) {
        return false;
    }
    if (folder_of(path) == "lib") {
        return name_of(path).find(".so") != std::string_view::npos;
    }
    // A start reads nothing in these folders, which have most of an environment's files.
    return path == "pyvenv.cfg" ||
           (rest_below(path, folder_of(site)) &&
            !contains_any(path, {"/include/", "/tests/", "/test/", "/__pycache__/"}));
}

bool lacks_start_file(const TreeRequest& request, const fs::path& tree) {
    struct stat status{};
    return !request.options.single_file && can_use_bytecode_parts(request.target) &&
           !site_packages_of(request.target, request.options).empty() &&
           is_shared_file_system(tree) &&
           (::stat((tree / start_file_name).c_str(), &status) != 0 ||
            status.st_mtime !=
                start_file_time(request, static_cast<std::uint64_t>(status.st_size)));
}

void write_start_file(const Prefix& prefix, const TreeRequest& request, const fs::path& tree,
                      Reporter& reporter) try {
    const Inventory inventory = load_inventory(tree);
    const auto batches =
        start_batches(inventory, site_packages_of(request.target, request.options));
    const Folder root(tree);
    DerivedFile file(prefix, tree, start_file_name);
    file.write(with_its_size(
        start_heading(generation_digest(request.target, request.options), inventory, tree)));
    const Progress progress(reporter, "preparing for jobs", batches.size(), Reporter::Unit::items);
    // A few at a time, which bounds the memory and keeps their order.
    constexpr std::size_t batches_at_once = 16;
    for (std::size_t begin = 0; begin < batches.size(); begin += batches_at_once) {
        check_interrupt();
        std::vector<std::string> documents(std::min(batches_at_once, batches.size() - begin));
        parallel_for(documents.size(), [&](std::size_t i) {
            documents[i] = with_its_size(start_document(batches[begin + i], root));
        });
        file.write(join(documents, ""));
        reporter.advance(documents.size());
    }
    file.write(with_its_size(""));
    file.commit(start_file_time(request, file.size()));
} catch (const Error& error) {
    reporter.warning(fmt::format("jobs will start slowly, since the environment got no start file: "
                                 "{}: {}",
                                 error.what(), error.root_cause()),
                     "the next `lockstep sync` tries again");
}

bool has_damaged_start_file(const fs::path& tree, const Sha256& digest) try {
    if (path_exists(tree / start_file_name)) {
        StartFile file(tree, digest);
        while (file.visit_next([](const auto&...) {})) {
        }
    }
    return false;
} catch (const Error&) {
    return true;
}

StartFile::StartFile(const fs::path& tree, const Sha256& digest)
    : bytes_(tree / start_file_name), size_(bytes_.size()) {
    const std::string heading = next_document();
    Decoder in(heading, start_format);
    if (in.digest() != digest) {
        throw damaged_start_file();
    }
    while (!in.rest().empty()) {
        const std::string path(in.text());
        symlinks_[path] = in.text();
    }
}

std::string StartFile::next_document() {
    const std::lock_guard lock(mutex_);
    const auto take = [this](std::uint64_t count) {
        if (count > size_ - position_) {
            throw damaged_start_file();
        }
        position_ += count;
        return bytes_.read(position_ - count, count);
    };
    if (has_ended_) {
        return "";
    }
    const std::string size = take(sizeof(std::uint64_t));
    std::string document = take(Decoder(size).fixed<std::uint64_t>());
    has_ended_ = document.empty();
    return document;
}

bool StartFile::visit_next(const Visit& visit) {
    check_interrupt();
    const std::string document = next_document();
    if (document.empty()) {
        return false;
    }
    Decoder in(document, start_format);
    std::vector<StartMember> members;
    for (StartMember& member : in.list(members)) {
        in.fields(member.path, member.modified, member.size);
    }
    MemoryStream frame(in.rest());
    Decompressor stream(frame, Compression::zstd, damaged_start_file);
    const std::string contents = read_all(stream);
    Decoder files(contents);
    for (const StartMember& member : members) {
        visit(member.path, member.modified, files.raw(member.size));
    }
    return true;
}

} // namespace lockstep
