#include "fetch/conda/shard_format.hpp"

#include "base/error.hpp"
#include "base/io/binary.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <fmt/format.h>
#include <msgpack/null_visitor.hpp>
#include <msgpack/parse.hpp>
#include <msgpack/unpack.hpp>
#include <ranges>

namespace lockstep::fetch {
namespace {

constexpr std::size_t deepest_nesting = 32;
constexpr std::size_t digest_size = sizeof(Sha256::Bytes);

// msgpack calls a visitor by its own type, so these methods hide those of their base on purpose.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)

/// Knows where in a document each value lies.
class PathVisitor : public msgpack::null_visitor {
public:
    bool start_map(std::uint32_t /*size*/) { return enter(); }
    bool start_array(std::uint32_t /*size*/) { return enter(); }
    bool end_map() { return leave(); }
    bool end_array() { return leave(); }
    bool start_map_key() {
        keys_.back() = {};
        is_key_ = true;
        return true;
    }
    bool end_map_key() {
        is_key_ = false;
        return true;
    }

protected:
    /// Gives whether the text is a key.
    bool take_key(std::string_view text) {
        if (is_key_) {
            keys_.back() = text;
        }
        return is_key_;
    }
    std::size_t depth() const { return keys_.size(); }
    std::string_view key(std::size_t level) const { return keys_[level]; }

private:
    bool enter() {
        keys_.emplace_back();
        return !is_key_ && keys_.size() <= deepest_nesting;
    }
    bool leave() {
        keys_.pop_back();
        return true;
    }

    std::vector<std::string_view> keys_;
    bool is_key_ = false;
};

template <typename Visitor>
void visit_msgpack(std::string_view bytes, Visitor& visitor) {
    std::size_t offset = 0;
    const bool is_map = !bytes.empty() && ((bytes[0] & 0xf0) == 0x80 || (bytes[0] & 0xfe) == 0xde);
    bool is_whole = false;
    try {
        is_whole = is_map && msgpack::parse(bytes.data(), bytes.size(), offset, visitor);
    } catch (const msgpack::unpack_error&) {
        is_whole = false;
    }
    if (!is_whole || offset != bytes.size()) {
        throw Error(ErrorCode::invalid_source, "it is not sharded repodata as CEP 16 describes it");
    }
}

class IndexVisitor : public PathVisitor {
public:
    bool start_map(std::uint32_t size) {
        has_shards = has_shards || (depth() == 1 && key(0) == "shards");
        return PathVisitor::start_map(size);
    }
    bool visit_str(const char* data, std::uint32_t size) {
        const std::string_view text(data, size);
        if (!take_key(text) && depth() == 2 && key(0) == "info") {
            if (key(1) == "base_url") {
                base_url = text;
            } else if (key(1) == "shards_base_url") {
                shards_base_url = text;
            }
        }
        return true;
    }
    bool visit_bin(const char* data, std::uint32_t size) {
        if (is_shard() && size == digest_size) {
            shards.emplace_back(key(1), std::string_view(data, size));
        }
        return true;
    }
    /// A hash in any other form would silently hide its package.
    bool end_map_value() { return !is_shard() || ++listed_ == shards.size(); }

    std::vector<std::pair<std::string_view, std::string_view>> shards;
    std::string_view base_url;
    std::string_view shards_base_url;
    bool has_shards = false;

private:
    bool is_shard() const { return depth() == 2 && key(0) == "shards"; }

    std::size_t listed_ = 0;
};

void append_json_text(std::string& out, std::string_view text) {
    const auto needs_escape = [](unsigned char c) { return c < 0x20 || c == '"' || c == '\\'; };
    if (std::any_of(text.begin(), text.end(), needs_escape)) {
        out += Json(std::string(text)).dump();
    } else {
        out.append(1, '"').append(text).append(1, '"');
    }
}

/// Writes each record as JSON, with hashes in hexadecimal as in repodata.json. Every value is
/// followed by a comma, which the end of its map or array takes back.
class ShardVisitor : public PathVisitor {
public:
    explicit ShardVisitor(std::string_view name) : name_(name) {}

    std::string take() {
        json_ += removed_;
        close('}');
        json_.pop_back();
        return std::move(json_);
    }

    bool start_map(std::uint32_t size) {
        if (depth() == 2 && (key(0) == "packages" || key(0) == "packages.conda")) {
            start_record(key(1));
        } else if (depth() == 3 && key(0) == "v3" && (key(1) == "conda" || key(1) == "tar.bz2")) {
            // CEP 48 files records under their format, by names that lack its ending.
            start_record(fmt::format("{}.{}", key(2), key(1)));
        }
        return put("{") && PathVisitor::start_map(size);
    }
    bool end_map() {
        close_in_record('}');
        if (depth() == record_depth_ && record_start_) {
            json_.resize(is_other_package_ ? *record_start_ : json_.size());
            record_start_.reset();
        }
        return PathVisitor::end_map();
    }
    bool start_array(std::uint32_t size) { return put("[") && PathVisitor::start_array(size); }
    bool end_array() {
        close_in_record(']');
        return PathVisitor::end_array();
    }
    bool end_map_key() {
        if (record_start_) {
            json_.back() = ':';
        }
        return PathVisitor::end_map_key();
    }

    bool visit_str(const char* data, std::uint32_t size) {
        const std::string_view text(data, size);
        const bool is_key = take_key(text);
        if (record_start_) {
            is_other_package_ |= !is_key && depth() == record_depth_ &&
                                 key(depth() - 1) == "name" && to_lower(text) != name_;
            append_json_text(json_, text);
            json_ += ',';
        } else if (!is_key && depth() == 2 && key(0) == "removed") {
            append_json_text(removed_, text);
            removed_ += ":null,";
        }
        return true;
    }
    bool visit_bin(const char* data, std::uint32_t size) {
        static constexpr std::string_view digits = "0123456789abcdef";
        std::string hex = "\"";
        for (const unsigned char byte : std::string_view(data, size)) {
            hex += {digits[byte >> 4U], digits[byte & 15U]};
        }
        return put(hex + "\",");
    }
    bool visit_nil() { return put("null,"); }
    bool visit_ext(const char* /*data*/, std::uint32_t /*size*/) { return visit_nil(); }
    bool visit_boolean(bool value) { return put(value ? "true," : "false,"); }
    bool visit_positive_integer(std::uint64_t value) { return put(std::to_string(value) + ","); }
    bool visit_negative_integer(std::int64_t value) { return put(std::to_string(value) + ","); }
    bool visit_float32(float value) { return visit_float64(value); }
    bool visit_float64(double value) {
        return std::isfinite(value) ? put(fmt::format("{},", value)) : visit_nil();
    }

private:
    void start_record(std::string_view filename) {
        record_start_ = json_.size();
        record_depth_ = depth() + 1;
        is_other_package_ = false;
        append_json_text(json_, filename);
        json_ += ':';
    }
    bool put(std::string_view text) {
        if (record_start_) {
            json_ += text;
        }
        return true;
    }
    void close(char bracket) {
        if (json_.ends_with(',')) {
            json_.pop_back();
        }
        json_ += {bracket, ','};
    }
    void close_in_record(char bracket) {
        if (record_start_) {
            close(bracket);
        }
    }

    std::string_view name_;
    std::string json_ = "{";
    std::string removed_;
    std::optional<std::size_t> record_start_;
    std::size_t record_depth_ = 0; ///< of the record's own members
    bool is_other_package_ = false;
};

// NOLINTEND(bugprone-derived-method-shadowing-base-method)

} // namespace

// The table is the two URLs, the count of names, where each entry starts and the last one ends,
// and the entries in the order of their names. An entry is a hash and then a name.
std::string encode_shard_index(std::string_view msgpack) {
    IndexVisitor index;
    visit_msgpack(msgpack, index);
    if (!index.has_shards) {
        throw Error(ErrorCode::invalid_source, "it lists no `shards`");
    }
    std::deque<std::string> lowered;
    for (auto& [name, hash] : index.shards) {
        if (std::any_of(name.begin(), name.end(), [](char c) { return c >= 'A' && c <= 'Z'; })) {
            name = lowered.emplace_back(to_lower(name));
        }
    }
    std::sort(index.shards.begin(), index.shards.end());
    Encoder table;
    table.text(index.base_url);
    table.text(index.shards_base_url);
    table.fixed(static_cast<std::uint32_t>(index.shards.size()));
    std::string entries;
    for (const auto& [name, hash] : index.shards) {
        table.fixed(static_cast<std::uint32_t>(entries.size()));
        entries.append(hash).append(name);
    }
    table.fixed(static_cast<std::uint32_t>(entries.size()));
    return std::move(table).take().append(entries);
}

std::string shard_records_json(std::string_view msgpack, std::string_view name) {
    ShardVisitor shard(name);
    visit_msgpack(msgpack, shard);
    return shard.take();
}

ShardIndex::ShardIndex(std::string table) : table_(std::move(table)) {
    Decoder head(table_);
    base_url_ = head.text();
    shards_base_url_ = head.text();
    count_ = head.fixed<std::uint32_t>();
    offsets_start_ = table_.size() - head.rest().size();
}

std::string_view ShardIndex::entry(std::size_t number) const {
    const std::string_view offsets = std::string_view(table_).substr(offsets_start_);
    Decoder bounds(offsets.substr(number * sizeof(std::uint32_t)));
    const auto begin = bounds.fixed<std::uint32_t>();
    const auto end = bounds.fixed<std::uint32_t>();
    return offsets.substr((count_ + 1) * sizeof(std::uint32_t) + begin, end - begin);
}

std::optional<Sha256> ShardIndex::find(std::string_view name) const {
    const auto name_at = [this](std::size_t number) { return entry(number).substr(digest_size); };
    const auto found = std::ranges::equal_range(std::views::iota(0U, count_), name, {}, name_at);
    return found.empty() ? std::nullopt : std::optional(Decoder(entry(found.front())).digest());
}

std::vector<std::string> ShardIndex::names() const {
    return transformed(std::views::iota(0U, count_), [this](std::size_t number) {
        return std::string(entry(number).substr(digest_size));
    });
}

} // namespace lockstep::fetch
