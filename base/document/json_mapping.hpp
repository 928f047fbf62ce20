#pragma once

#include "base/error.hpp"
#include "base/io/sha256.hpp"
#include "base/json.hpp"
#include "base/timestamp.hpp"

#include <functional>
#include <map>

namespace lockstep {

/// Lets one function both read and write a record, so that each key is spelt once:
///
///     void map_member(JsonMapping& json, Member& member) {
///         json.required("name", member.name);
///         json.optional("parts", member.parts, map_part);
///     }
///
/// Such a mapper serves for the items of a vector, a map or an optional too. Text, numbers, paths,
/// digests, times and Json need none. Keys are written in the order of the calls.
class JsonMapping {
public:
    struct Plain {};

    /// Throws Error for a missing key, a value of another type, or a failed `check`.
    template <typename Record, typename Mapper>
    static Record read(const Json& json, const Mapper& mapper) {
        Record record{};
        map_value(&json, record, mapper);
        return record;
    }
    /// The record's keys follow those of `start`.
    template <typename Record, typename Mapper>
    static Json write(Record record, const Mapper& mapper, Json start = {}) {
        return map_value(nullptr, record, mapper, std::move(start));
    }

    template <typename Value, typename Mapper = Plain>
    void required(std::string_view key, Value& value, const Mapper& mapper = {}) {
        Json json = map_value(source_ != nullptr ? &source_->at(key) : nullptr, value, mapper);
        if (source_ == nullptr) {
            written_.set(key, std::move(json));
        }
    }
    /// Left out if it is empty, false or zero.
    template <typename Value, typename Mapper = Plain>
    void optional(std::string_view key, Value& value, const Mapper& mapper = {}) {
        bool is_set = false;
        if constexpr (requires { value.empty(); }) {
            is_set = !value.empty();
        } else if constexpr (requires { value.has_value(); }) {
            is_set = value.has_value();
        } else {
            is_set = value != Value{};
        }
        if (has(key, is_set)) {
            required(key, value, mapper);
        }
    }
    /// Whether the JSON that is read has the key. While writing, gives `is_written`.
    bool has(std::string_view key, bool is_written) const {
        return source_ != nullptr ? !(*source_)[key].is_null() : is_written;
    }
    /// Refuses what is being read, unless the condition holds.
    void check(bool condition, const std::string& problem) const {
        if (source_ != nullptr && !condition) {
            throw Error(ErrorCode::invalid_input, problem);
        }
    }
    /// For the mapper of a single value.
    template <typename Value, typename Read>
    void convert(Value& value, const Read& from_json, Json as_json) {
        if (source_ != nullptr) {
            value = std::invoke(from_json, *source_);
        } else {
            written_ = std::move(as_json);
        }
    }

private:
    JsonMapping(const Json* source, Json start) : source_(source), written_(std::move(start)) {}

    /// Reads `value` from `source` or, if that is null, gives it as JSON.
    template <typename Value, typename Mapper>
    static Json map_value(const Json* source, Value& value, const Mapper& mapper, Json start = {}) {
        JsonMapping mapping(source, std::move(start));
        mapping.apply(value, mapper);
        return std::move(mapping.written_);
    }

    template <typename Value, typename Mapper>
    void apply(Value& value, const Mapper& mapper) {
        if constexpr (std::is_same_v<Mapper, Plain>) {
            map_plain(value);
        } else {
            mapper(*this, value);
        }
    }
    template <typename Item, typename Mapper>
    void apply(std::optional<Item>& value, const Mapper& mapper) {
        if (source_ != nullptr || value) {
            apply(value ? *value : value.emplace(), mapper);
        }
    }
    template <typename Item, typename Mapper>
    void apply(std::vector<Item>& items, const Mapper& mapper) {
        if (source_ != nullptr) {
            for (const Json& item : source_->as_array()) {
                items.push_back(read<Item>(item, mapper));
            }
            return;
        }
        Json::Array array;
        for (Item& item : items) {
            array.push_back(map_value(nullptr, item, mapper));
        }
        written_ = std::move(array);
    }
    template <typename Item, typename Order, typename Mapper>
    void apply(std::map<std::string, Item, Order>& items, const Mapper& mapper) {
        if (source_ != nullptr) {
            for (const auto& [key, item] : source_->as_object()) {
                items[key] = read<Item>(item, mapper);
            }
            return;
        }
        Json::Object object;
        for (auto& [key, item] : items) {
            object.emplace_back(key, map_value(nullptr, item, mapper));
        }
        written_ = std::move(object);
    }

    void map_plain(bool& value) { convert(value, &Json::as_bool, value); }
    void map_plain(std::uint64_t& value) { convert(value, &Json::as_integer, value); }
    void map_plain(double& value) { convert(value, &Json::as_number, value); }
    void map_plain(std::string& value) { convert(value, &Json::as_string, value); }
    void map_plain(fs::path& value) { convert(value, &Json::as_string, value.string()); }
    void map_plain(Json& value) { convert(value, std::identity(), value); }
    void map_plain(Sha256& value) { convert(value, parsed<Sha256>, value.hex()); }
    void map_plain(Timestamp& value) { convert(value, parsed<Timestamp>, value.str()); }

    template <typename Value>
    static Value parsed(const Json& json) {
        return Value::parse(json.as_string());
    }

    const Json* source_; ///< null while writing
    Json written_;
};

} // namespace lockstep
