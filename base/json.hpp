#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace lockstep {

/// A JSON value for small documents. Objects keep the order of their keys.
class Json {
public:
    using Array = std::vector<Json>;
    using Object = std::vector<std::pair<std::string, Json>>;

    Json();
    Json(bool value);
    Json(std::int64_t value);
    Json(double value);
    Json(const char* value);
    Json(std::string_view value);
    Json(std::string value);
    Json(Array value);
    Json(Object value);
    Json(const std::vector<std::string>& values);
    template <std::integral T>
    Json(T value) : Json(static_cast<std::int64_t>(value)) {}
    template <typename T>
    Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
    Json(const Json& other);
    Json(Json&& other) noexcept;
    Json& operator=(const Json& other);
    Json& operator=(Json&& other) noexcept;
    ~Json();

    /// Throws Error with the code `invalid_input`.
    static Json parse(std::string_view text);

    enum class Layout { compact, indented };
    /// No final line end. A number that is not finite is written as null.
    std::string dump(Layout layout = Layout::indented) const;
    /// Whether an array or object, at this depth from 0, gets a line for each item.
    using Spreads = bool (*)(const Json& value, int depth);
    std::string dump(Spreads spreads) const;

    bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
    bool is_bool() const { return std::holds_alternative<bool>(value_); }
    bool is_number() const {
        return std::holds_alternative<std::int64_t>(value_) ||
               std::holds_alternative<double>(value_);
    }
    bool is_string() const { return std::holds_alternative<std::string>(value_); }
    bool is_array() const { return std::holds_alternative<Array>(value_); }
    bool is_object() const { return std::holds_alternative<Object>(value_); }

    // Each throws Error for a value of another type.
    bool as_bool() const;
    std::int64_t as_integer() const;
    double as_number() const;
    const std::string& as_string() const;
    const Array& as_array() const;
    const Object& as_object() const;

    /// A member; null when it is missing or this is no object.
    const Json& operator[](std::string_view key) const;
    /// A member that must be there; throws Error otherwise.
    const Json& at(std::string_view key) const;
    /// Adds or replaces a member. Null becomes an object first.
    Json& set(std::string_view key, Json value);

    bool operator==(const Json& other) const;

private:
    void dump_to(std::string& out, Spreads spreads, int depth) const;

    std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, Object> value_;
};

inline Json text_or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

} // namespace lockstep
