#include "base/json.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <cmath>
#include <fmt/format.h>
#include <simdjson.h>

namespace lockstep {
namespace {

Json convert(simdjson::dom::element element) {
    using Type = simdjson::dom::element_type;
    switch (element.type()) {
    case Type::ARRAY: {
        Json::Array items;
        const simdjson::dom::array array = element.get_array().value_unsafe();
        for (const simdjson::dom::element item : array) {
            items.push_back(convert(item));
        }
        return items;
    }
    case Type::OBJECT: {
        Json::Object members;
        const simdjson::dom::object object = element.get_object().value_unsafe();
        for (const auto member : object) {
            members.emplace_back(member.key, convert(member.value));
        }
        return members;
    }
    case Type::INT64:
        return element.get_int64().value_unsafe();
    case Type::UINT64:
    case Type::DOUBLE:
        return element.get_double().value_unsafe();
    case Type::STRING:
        return element.get_string().value_unsafe();
    case Type::BOOL:
        return element.get_bool().value_unsafe();
    default:
        return {};
    }
}

void dump_string(std::string& out, std::string_view text) {
    if (!simdjson::validate_utf8(text.data(), text.size())) {
        dump_string(out, printable(text));
        return;
    }
    out += '"';
    for (const char c : text) {
        if (c == '"' || c == '\\') {
            out.append(1, '\\').append(1, c);
        } else if (c == '\n') {
            out += "\\n";
        } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
            out += fmt::format("\\u{:04x}", static_cast<int>(c));
        } else {
            out += c;
        }
    }
    out += '"';
}

template <typename T, typename Value>
const T& expect(const Value& value, std::string_view wanted) {
    if (const T* found = std::get_if<T>(&value)) {
        return *found;
    }
    throw Error(ErrorCode::invalid_input, fmt::format("a JSON value is not {}", wanted));
}

} // namespace

Json::Json() = default;
Json::Json(bool value) : value_(value) {}
Json::Json(std::int64_t value) : value_(value) {}
Json::Json(double value) : value_(value) {}
Json::Json(const char* value) : value_(std::string(value)) {}
Json::Json(std::string_view value) : value_(std::string(value)) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Object value) : value_(std::move(value)) {}
Json::Json(const std::vector<std::string>& values) : value_(Array(values.begin(), values.end())) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::parse(std::string_view text) {
    simdjson::dom::parser parser;
    simdjson::dom::element root;
    const simdjson::padded_string padded(text);
    if (const auto error = parser.parse(padded).get(root)) {
        if (error == simdjson::MEMALLOC) {
            throw std::bad_alloc();
        }
        throw Error(ErrorCode::invalid_input, "the text is not valid JSON",
                    {simdjson::error_message(error)});
    }
    return convert(root);
}

std::string Json::dump(Layout layout) const {
    const Spreads always = [](const Json&, int) { return true; };
    return dump(layout == Layout::indented ? always : nullptr);
}

std::string Json::dump(Spreads spreads) const {
    std::string out;
    dump_to(out, spreads, 0);
    return out;
}

void Json::dump_to(std::string& out, Spreads spreads, int depth) const {
    std::string line_start;
    if (spreads != nullptr && (is_array() || is_object()) && spreads(*this, depth)) {
        line_start = '\n' + std::string(2 * static_cast<std::size_t>(depth), ' ');
    } else {
        spreads = nullptr;
    }
    const std::string inner = line_start.empty() ? "" : line_start + "  ";
    if (const auto* items = std::get_if<Array>(&value_)) {
        out += '[';
        for (const Json& item : *items) {
            out.append(&item == items->data() ? "" : ",").append(inner);
            item.dump_to(out, spreads, depth + 1);
        }
        out.append(items->empty() ? "" : line_start).append("]");
    } else if (const auto* members = std::get_if<Object>(&value_)) {
        out += '{';
        for (const auto& member : *members) {
            out.append(&member == members->data() ? "" : ",").append(inner);
            dump_string(out, member.first);
            out += inner.empty() ? ":" : ": ";
            member.second.dump_to(out, spreads, depth + 1);
        }
        out.append(members->empty() ? "" : line_start).append("}");
    } else if (is_string()) {
        dump_string(out, as_string());
    } else if (is_bool()) {
        out += as_bool() ? "true" : "false";
    } else if (const auto* integer = std::get_if<std::int64_t>(&value_)) {
        out += std::to_string(*integer);
    } else if (is_number() && std::isfinite(as_number())) {
        // `-0` would be read back as an integer, without its sign.
        const double number = as_number();
        out += number == 0 && std::signbit(number) ? "-0.0" : fmt::format("{}", number);
    } else {
        out += "null";
    }
}

bool Json::as_bool() const {
    return expect<bool>(value_, "true or false");
}
std::int64_t Json::as_integer() const {
    return expect<std::int64_t>(value_, "a whole number");
}
double Json::as_number() const {
    const auto* integer = std::get_if<std::int64_t>(&value_);
    return integer != nullptr ? static_cast<double>(*integer) : expect<double>(value_, "a number");
}
const std::string& Json::as_string() const {
    return expect<std::string>(value_, "a string");
}
const Json::Array& Json::as_array() const {
    return expect<Array>(value_, "an array");
}
const Json::Object& Json::as_object() const {
    return expect<Object>(value_, "an object");
}

const Json& Json::operator[](std::string_view key) const {
    static const Json null;
    if (const auto* members = std::get_if<Object>(&value_)) {
        for (const auto& [name, value] : *members) {
            if (name == key) {
                return value;
            }
        }
    }
    return null;
}

const Json& Json::at(std::string_view key) const {
    const Json& member = (*this)[key];
    if (member.is_null()) {
        throw Error(ErrorCode::invalid_input, fmt::format("the JSON field `{}` is missing", key));
    }
    return member;
}

Json& Json::set(std::string_view key, Json value) {
    if (is_null()) {
        value_ = Object();
    }
    auto& members = std::get<Object>(value_);
    for (auto& [name, old] : members) {
        if (name == key) {
            old = std::move(value);
            return *this;
        }
    }
    members.emplace_back(key, std::move(value));
    return *this;
}

bool Json::operator==(const Json& other) const {
    if (value_.index() != other.value_.index() && is_number() && other.is_number()) {
        return as_number() == other.as_number();
    }
    return value_ == other.value_;
}

} // namespace lockstep
