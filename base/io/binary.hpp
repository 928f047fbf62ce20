#pragma once

#include "base/io/sha256.hpp"

#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

namespace lockstep {

/// Writes the binary form of inventories, directory indexes and cache entries. Environments of
/// earlier releases hold such documents, so the bytes of each method must never change.
///
/// Decoder has `fields` and `list` too, so one function template can both write and read a record.
class Encoder {
public:
    /// `format` names the kind of document and its version.
    explicit Encoder(std::string_view format = {}) : bytes_(format) {}

    void number(std::uint64_t value);
    void text(std::string_view value);
    void digest(const Sha256& value) { fixed(value.bytes()); }
    /// A value as it lies in memory, for rows that are found by their index. Only for the cache,
    /// since it depends on the machine's byte order.
    template <typename Value>
        requires std::has_unique_object_representations_v<Value>
    void fixed(const Value& value) {
        raw({reinterpret_cast<const char*>(&value), sizeof value});
    }
    /// Bytes without their length.
    void raw(std::string_view bytes) { bytes_ += bytes; }

    template <typename... Fields>
    void fields(const Fields&... values) {
        (field(values), ...);
    }
    /// Writes the number of items, and gives them for their fields to follow.
    template <typename Item>
    std::span<const Item> list(const std::vector<Item>& items) {
        number(items.size());
        return items;
    }

    const std::string& bytes() const { return bytes_; }
    /// Appends a checksum and gives the document.
    std::string finish() &&;
    /// Gives the bytes without a checksum, as a part of something that has its own.
    std::string take() && { return std::move(bytes_); }

private:
    void field(const std::string& value) { text(value); }
    void field(std::string_view value) { text(value); }
    void field(const Sha256& value) { digest(value); }
    template <typename Scalar>
    void field(const Scalar& value) {
        number(static_cast<std::uint64_t>(value));
    }

    std::string bytes_;
};

/// Reads what Encoder wrote. Throws Error for another format and for any damage.
class Decoder {
public:
    /// For what `Encoder::finish` gave.
    Decoder(std::string_view bytes, std::string_view format);
    /// For what `Encoder::take` gave.
    explicit Decoder(std::string_view bytes) : rest_(bytes) {}

    std::uint64_t number();
    std::string_view text() { return raw(number()); }
    Sha256 digest() { return Sha256(fixed<Sha256::Bytes>()); }
    template <typename Value>
    Value fixed() {
        Value value{};
        std::memcpy(static_cast<void*>(&value), raw(sizeof value).data(), sizeof value);
        return value;
    }
    std::string_view raw(std::size_t size);

    template <typename... Fields>
    void fields(Fields&... values) {
        (field(values), ...);
    }
    template <typename Item>
    std::vector<Item>& list(std::vector<Item>& items) {
        items.resize(count());
        return items;
    }

    std::string_view rest() const { return rest_; }

private:
    /// A number of items that follow, which is checked against the bytes that are left.
    std::size_t count();
    void field(std::string& value) { value = text(); }
    void field(std::string_view& value) { value = text(); }
    void field(Sha256& value) { value = digest(); }
    template <typename Scalar>
    void field(Scalar& value) {
        value = static_cast<Scalar>(number());
    }

    std::string_view rest_;
};

} // namespace lockstep
