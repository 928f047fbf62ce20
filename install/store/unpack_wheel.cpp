#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/file_system.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"
#include "install/store/unpack.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/version.hpp"

#include <atomic>
#include <deque>
#include <fmt/format.h>
#include <future>
#include <set>
#include <unordered_map>
#include <utility>

namespace lockstep {
namespace {

bool is_folder(const ZipEntry& entry) {
    return entry.name.ends_with('/');
}

/// Hands a wheel's files to the pool in batches.
class Extractor {
public:
    explicit Extractor(const UnpackJob& job) : job_(job) {}
    Extractor(const Extractor&) = delete;
    Extractor& operator=(const Extractor&) = delete;
    ~Extractor() {
        stopped_ = true;
        for (const std::future<void>& task : running_) {
            if (task.valid()) {
                task.wait();
            }
        }
    }

    /// `end` is where the entry ends if it is to be discarded from the arriving archive, else 0.
    void add(const ZipEntry& entry, std::uint64_t end = 0) {
        std::string path = member_path(entry.name);
        if (is_folder(entry) || path.empty() || is_repeated(path, entry)) {
            if (end != 0) {
                job_.streaming_zip->spool().discard(entry.header_offset, end);
            }
            return;
        }
        batch_bytes_ += entry.size;
        batch_.push_back({std::move(path), entry, end});
        if (batch_bytes_ >= 1'000'000 || batch_.size() >= 128) {
            submit();
        }
    }

    /// Waits for all files, and throws the failure of the earliest.
    void finish() {
        extract(std::exchange(batch_, {}));
        for (; !running_.empty(); running_.pop_front()) {
            running_.front().get();
        }
    }

private:
    struct Item {
        std::string path;
        ZipEntry entry;
        std::uint64_t end = 0;
    };
    using Batch = std::vector<Item>;

    bool is_repeated(const std::string& path, const ZipEntry& entry) {
        const std::pair identity(entry.size, entry.crc32);
        const auto [seen, added] = seen_.emplace(path, identity);
        if (seen->second != identity) {
            throw Error(ErrorCode::invalid_source,
                        fmt::format("it holds two different files named `{}`", path));
        }
        return !added;
    }

    void submit() {
        batch_bytes_ = 0;
        running_.push_back(submit_for_result(
            job_.pool, [this, batch = std::exchange(batch_, {})] { extract(batch); }));
    }

    void extract(const Batch& batch) const {
        for (const Item& item : batch) {
            if (stopped_) {
                return;
            }
            if (item.end == 0) {
                extract(item, job_.archive);
            } else {
                const SpoolPassage passage(job_.streaming_zip->spool(), item.entry.header_offset,
                                           item.end);
                extract(item, passage);
                passage.leave();
            }
        }
    }

    void extract(const Item& item, const ByteSource& archive) const {
        job_.staging.add({.path = item.path},
                         [&](const ByteSink& sink) { read_zip_entry(archive, item.entry, sink); });
    }

    const UnpackJob& job_;
    std::unordered_map<std::string, std::pair<std::uint64_t, std::uint32_t>> seen_;
    Batch batch_;
    std::uint64_t batch_bytes_ = 0;
    std::deque<std::future<void>> running_;
    std::atomic<bool> stopped_ = false;
};

void extract_files(const UnpackJob& job) {
    Extractor extractor(job);
    if (job.streaming_zip != nullptr) {
        UnpackLimits limits(job.streaming_zip->spool().size());
        while (const auto announced = job.streaming_zip->next_entry()) {
            limits.admit(announced->entry.size);
            extractor.add(announced->entry, announced->next_offset);
        }
    }
    const std::vector<ZipEntry> listed = job.admitted_zip_directory();
    const std::vector<ZipEntry> left = job.entries_left(listed);
    Space needed{.inodes = left.size()};
    for (const ZipEntry& entry : left) {
        needed.bytes += entry.size;
    }
    require_space(job.staging.folder().path(), needed, "unpacking", cache_space_hint);
    for (const ZipEntry& entry : left) {
        extractor.add(entry);
    }
    extractor.finish();
    for (const ZipEntry& entry : listed) {
        if ((entry.unix_mode & 0111) != 0 && !is_folder(entry)) {
            if (Staging::Member* member = find_in(job.staging.members(), member_path(entry.name))) {
                job.staging.make_executable(member->file);
            }
        }
    }
}

/// The first value of a field in a file of e-mail headers.
std::string header_field(std::string_view text, std::string_view lowercase_name) {
    while (!text.empty()) {
        const std::string_view line = take_field(text, '\n');
        const std::size_t colon = line.find(':');
        if (colon != std::string_view::npos && to_lower(line.substr(0, colon)) == lowercase_name) {
            return std::string(trim(line.substr(colon + 1)));
        }
    }
    return {};
}

std::string find_dist_info(Staging& staging, const std::string& project) {
    std::set<std::string> own;
    for (const auto& [path, member] : staging.members()) {
        const std::string_view folder = folder_of(path);
        if (name_of(path) == "METADATA" && folder.ends_with(".dist-info") &&
            folder_of(folder).empty() &&
            pypi::normalize_name(header_field(staging.read_text(path).value_or(""), "name")) ==
                project) {
            own.emplace(folder);
        }
    }
    if (own.size() != 1) {
        throw Error(ErrorCode::invalid_source,
                    fmt::format("it holds {} `.dist-info` folder for `{}`",
                                own.empty() ? "no" : "more than one", project));
    }
    return *own.begin();
}

/// A local version may be in the file name alone, as in many builds of CUDA extensions.
bool same_public_version(std::string_view a, std::string_view b) {
    a = a.substr(0, a.find('+'));
    b = b.substr(0, b.find('+'));
    if (a == b) {
        return true;
    }
    const auto first = pypi::Version::try_parse(a);
    const auto second = pypi::Version::try_parse(b);
    return !first || !second || *first == *second;
}

void check_metadata(const Staging& staging, const std::string& dist_info,
                    const std::string& named_version) {
    const std::string version =
        header_field(staging.read_text(dist_info + "/METADATA").value_or(""), "version");
    if (!same_public_version(version, named_version)) {
        throw Error(ErrorCode::invalid_source,
                    fmt::format("its metadata says version {}, and its file name {}", version,
                                named_version));
    }
    const std::string format =
        header_field(staging.read_text(dist_info + "/WHEEL").value_or(""), "wheel-version");
    if (!format.empty() && format != "1" && !format.starts_with("1.")) {
        throw Error(ErrorCode::unsupported,
                    fmt::format("it is a wheel of format {}, and lockstep reads format 1", format));
    }
}

void mark_scripts(Staging& staging) {
    for (auto& [path, member] : staging.members()) {
        const std::size_t data = path.find(".data/scripts/");
        if (data == std::string::npos || path.find('/') != data + 5 || path.find('-') > data) {
            continue;
        }
        staging.make_executable(member.file);
        if (member.head.starts_with("#!python")) {
            member.file.use = StoredFile::Use::python_script;
        }
    }
}

} // namespace

PackageContents unpack_wheel(const UnpackJob& job, const std::string& project,
                             const std::string& version) {
    extract_files(job);
    PackageContents contents{.dist_info = find_dist_info(job.staging, project)};
    check_metadata(job.staging, contents.dist_info, version);
    contents.entry_points = parse_entry_points(
        job.staging.read_text(contents.dist_info + "/entry_points.txt").value_or(""));
    mark_scripts(job.staging);
    job.staging.remove_stale_bytecode();
    return contents;
}

} // namespace lockstep
