#include "fetch/conda/repodata_index.hpp"

#include "base/io/binary.hpp"
#include "base/io/checksums.hpp"
#include "base/json.hpp"
#include "base/os/threads.hpp"
#include "base/text.hpp"
#include "fetch/conda/repodata_scanner.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <ranges>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <zstd.h>

namespace lockstep::fetch {

// The table is the base URL, the count of rows, the rows sorted by name, and the names.

/// One chunk: some of one package's members of repodata, each followed by a comma.
struct IndexRow {
    std::uint64_t offset;
    std::uint32_t stored_size;
    std::uint32_t size;
    std::uint32_t checksum; ///< of the stored bytes
    std::uint32_t name_offset;
    std::uint32_t name_size;
    std::uint32_t has_records; ///< 0 if it only marks files as removed
};

namespace {

/// A batch is small enough to stay in a core's cache between being filled and being compressed.
constexpr std::size_t batch_size = 1 << 20;
constexpr std::size_t longest_name = 255;
/// Skipping entropy coding doubles the speed, and hashes would gain little from it.
constexpr int compression_level = -1;

/// Members in the order in which they came. Neighbours of one name form a run.
struct Batch {
    struct Run {
        std::string name;
        std::size_t begin;
        std::size_t end;
        bool has_records;
    };
    std::string text;
    std::vector<Run> runs;
};

class ChunkWriter {
public:
    explicit ChunkWriter(AtomicFile& file) : file_(file) {}

    void write(Batch& batch) {
        std::stable_sort(batch.runs.begin(), batch.runs.end(),
                         [](const auto& a, const auto& b) { return a.name < b.name; });
        stored_.clear();
        for (auto run = batch.runs.begin(); run != batch.runs.end();) {
            const auto first = run;
            run = std::find_if(run, batch.runs.end(),
                               [&](const auto& next) { return next.name != first->name; });
            const bool has_records =
                std::any_of(first, run, [](const auto& one) { return one.has_records; });
            rows_[first->name].push_back(
                compress_chunk(joined(batch.text, {first, run}), has_records));
        }
        file_.write(stored_);
        written_ += stored_.size();
        batch.text.clear();
        batch.runs.clear();
    }

    std::string table(const std::string& base_url) {
        Encoder rows;
        std::string names;
        for (auto& [name, chunks] : rows_) {
            for (IndexRow& row : chunks) {
                row.name_offset = static_cast<std::uint32_t>(names.size());
                row.name_size = static_cast<std::uint32_t>(name.size());
                rows.fixed(row);
            }
            names += name;
        }
        Encoder table;
        table.text(base_url);
        table.fixed(static_cast<std::uint32_t>(rows.bytes().size() / sizeof(IndexRow)));
        return std::move(table).take().append(rows.bytes()).append(names);
    }

private:
    std::string_view joined(std::string_view text, std::span<const Batch::Run> runs) {
        if (runs.size() == 1) {
            return text.substr(runs[0].begin, runs[0].end - runs[0].begin);
        }
        joined_.clear();
        for (const Batch::Run& run : runs) {
            joined_ += text.substr(run.begin, run.end - run.begin);
        }
        return joined_;
    }

    IndexRow compress_chunk(std::string_view chunk, bool has_records) {
        if (!context_) {
            throw std::bad_alloc();
        }
        scratch_.resize(std::max(scratch_.size(), ZSTD_compressBound(chunk.size())));
        const std::size_t size = ZSTD_compressCCtx(context_.get(), scratch_.data(), scratch_.size(),
                                                   chunk.data(), chunk.size(), compression_level);
        if (ZSTD_isError(size)) {
            // With room for the output, only memory can fail.
            throw std::bad_alloc();
        }
        const IndexRow row{.offset = written_ + stored_.size(),
                           .stored_size = static_cast<std::uint32_t>(size),
                           .size = static_cast<std::uint32_t>(chunk.size()),
                           .checksum = update_crc32(0, {scratch_.data(), size}),
                           .has_records = has_records ? 1U : 0U};
        stored_.append(scratch_, 0, size);
        return row;
    }

    AtomicFile& file_;
    std::uint64_t written_ = 0;
    std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx};
    std::map<std::string, std::vector<IndexRow>> rows_;
    std::string joined_;
    std::string scratch_;
    std::string stored_;
};

/// Fills one batch while another thread compresses the one before.
class IndexBuilder final : public RepodataVisitor {
public:
    explicit IndexBuilder(AtomicFile& chunks) : writer_(chunks) {}

    void record(std::string_view name, std::string_view member) override {
        add(name, member, ",", true);
    }

    void removed(std::string_view name, std::string_view filename) override {
        add(name, filename, ":null,", false);
    }

    void info(std::string_view json) override {
        const Json url = Json::parse(json)["base_url"];
        base_url_ = url.is_string() ? url.as_string() : "";
    }

    std::string finish() {
        wait_for_writer();
        writer_.write(filling_);
        return writer_.table(base_url_);
    }

private:
    void add(std::string_view name, std::string_view text, std::string_view ending,
             bool is_record) {
        if (++count_ > limits::repodata_records) {
            throw Error(
                ErrorCode::limit_exceeded,
                fmt::format("it has more than the limit of {} records", limits::repodata_records));
        }
        if (name.empty() || name.size() > longest_name) {
            return;
        }
        if (filling_.runs.empty() || filling_.runs.back().name != name) {
            filling_.runs.push_back({to_lower(name), filling_.text.size(), 0, false});
        }
        filling_.text.append(text).append(ending);
        filling_.runs.back().end = filling_.text.size();
        filling_.runs.back().has_records |= is_record;
        if (filling_.text.size() >= batch_size) {
            wait_for_writer();
            std::swap(filling_, writing_);
            written_ = start_spare_task([this] { writer_.write(writing_); });
            if (!written_.valid()) {
                writer_.write(writing_);
            }
        }
    }

    void wait_for_writer() {
        if (written_.valid()) {
            written_.get();
        }
    }

    ChunkWriter writer_;
    Batch filling_;
    Batch writing_;
    std::string base_url_;
    std::uint64_t count_ = 0;
    std::future<void> written_; ///< last, so that it is waited for before the rest goes
};

} // namespace

std::string build_repodata_index(ByteStream& json, AtomicFile& chunks) {
    IndexBuilder builder(chunks);
    scan_repodata(json, builder);
    return builder.finish();
}

RepodataIndex::RepodataIndex(CacheEntry entry) : entry_(std::move(entry)) {
    Decoder table(entry_.payload);
    base_url_ = table.text();
    row_count_ = table.fixed<std::uint32_t>();
    rows_offset_ = entry_.payload.size() - table.rest().size();
    names_offset_ = rows_offset_ + row_count_ * sizeof(IndexRow);
}

IndexRow RepodataIndex::row(std::size_t number) const {
    return Decoder(
               std::string_view(entry_.payload).substr(rows_offset_ + number * sizeof(IndexRow)))
        .fixed<IndexRow>();
}

std::string_view RepodataIndex::name_of(const IndexRow& row) const {
    return std::string_view(entry_.payload).substr(names_offset_ + row.name_offset, row.name_size);
}

std::vector<std::string> RepodataIndex::names() const {
    std::vector<std::string> all;
    for (std::size_t number = 0; number < row_count_; ++number) {
        const IndexRow chunk = row(number);
        if (chunk.has_records != 0 && (all.empty() || all.back() != name_of(chunk))) {
            all.emplace_back(name_of(chunk));
        }
    }
    return all;
}

std::optional<std::string> RepodataIndex::records_json(std::string_view name) const {
    const auto name_at = [this](std::size_t number) { return name_of(row(number)); };
    const auto numbers = std::views::iota(0U, row_count_);
    std::string json = "{";
    for (const std::size_t number : std::ranges::equal_range(numbers, name, {}, name_at)) {
        if (!append_chunk(row(number), json)) {
            return std::nullopt;
        }
    }
    if (json.ends_with(',')) {
        json.pop_back();
    }
    json += '}';
    return json;
}

bool RepodataIndex::append_chunk(const IndexRow& row, std::string& json) const {
    // Room for the parser's padding, so that it need not copy the text.
    constexpr std::size_t spare = 128;
    const std::size_t start = json.size();
    check_limit(start + row.size, limits::page, "the list of one package's builds");
    std::string stored(row.stored_size, '\0');
    try {
        if (!entry_.file ||
            entry_.file->read_at(row.offset, stored.data(), stored.size()) != stored.size() ||
            update_crc32(0, stored) != row.checksum) {
            return false;
        }
    } catch (const Error&) {
        return false;
    }
    thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(
        ZSTD_createDCtx(), ZSTD_freeDCtx);
    if (!context) {
        throw std::bad_alloc();
    }
    json.reserve(start + row.size + spare);
    json.resize(start + row.size);
    return ZSTD_decompressDCtx(context.get(), json.data() + start, row.size, stored.data(),
                               stored.size()) == row.size;
}

} // namespace lockstep::fetch
