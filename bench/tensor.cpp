#include "bench/tensor.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fmt/format.h>
#include <limits>
#include <numeric>

namespace lockstep::bench {
namespace {

struct NumberFormat {
    std::string_view name;
    std::size_t bytes;
    int fraction_bits;
    int least_exponent; ///< of a normal number
};

constexpr std::array<NumberFormat, 5> formats{{
    {"float64", 8, 52, -1022},
    {"float32", 4, 23, -126},
    {"float16", 2, 10, -14},
    {"bfloat16", 2, 7, -126},
    {"int64", 8, 0, 0},
}};

const NumberFormat& format_of(NumberType type) {
    return formats.at(static_cast<std::size_t>(type));
}

template <typename T>
T load(std::string_view bytes, std::size_t index) {
    T value;
    std::memcpy(&value, bytes.data() + index * sizeof value, sizeof value);
    return value;
}

double from_half(std::uint16_t bits) {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    double size =
        std::ldexp(exponent == 0 ? fraction : fraction + 1024, std::max(exponent, 1) - 25);
    if (exponent == 31) {
        size = fraction == 0 ? std::numeric_limits<double>::infinity() : std::nan("");
    }
    return (bits >> 15) != 0 ? -size : size;
}

/// The place of a magnitude among the format's numbers, counted from zero.
std::uint64_t rank(double size, const NumberFormat& format) {
    const int exponent =
        size == 0 ? format.least_exponent : std::max(std::ilogb(size), format.least_exponent);
    const auto binades = static_cast<std::uint64_t>(exponent - format.least_exponent);
    return (binades << format.fraction_bits) +
           static_cast<std::uint64_t>(std::ldexp(size, format.fraction_bits - exponent));
}

bool fits_float(double value, NumberType type) {
    return type != NumberType::float64 && type != NumberType::int64 &&
           std::abs(value) < 0x1.ffffffp127;
}

} // namespace

std::string_view to_string(NumberType type) {
    return format_of(type).name;
}

NumberType parse_number_type(std::string_view name) {
    const auto* found = std::ranges::find(formats, name, &NumberFormat::name);
    if (found == formats.end()) {
        throw Error(ErrorCode::invalid_input, fmt::format("`{}` is no known number type", name));
    }
    return static_cast<NumberType>(found - formats.begin());
}

std::size_t size_of(NumberType type) {
    return format_of(type).bytes;
}

std::uint64_t ulp_distance(double a, double b, NumberType type) {
    if (type == NumberType::int64) {
        return static_cast<std::uint64_t>(std::min(std::abs(a - b), 0x1p63));
    }
    const std::uint64_t first = rank(std::abs(a), format_of(type));
    const std::uint64_t second = rank(std::abs(b), format_of(type));
    return (a < 0) != (b < 0) ? first + second : std::max(first, second) - std::min(first, second);
}

double to_decimal(double value, NumberType type) {
    if (!fits_float(value, type)) {
        return value;
    }
    const double brief = std::strtod(fmt::format("{}", static_cast<float>(value)).c_str(), nullptr);
    return from_decimal(brief, type) == value ? brief : value;
}

double from_decimal(double value, NumberType type) {
    return fits_float(value, type) ? static_cast<float>(value) : value;
}

std::uint64_t element_count(const Shape& shape) {
    std::uint64_t count = 1;
    for (const std::uint64_t length : shape) {
        if (__builtin_mul_overflow(count, length, &count) || count > (std::uint64_t{1} << 48)) {
            throw Error(ErrorCode::invalid_input, "a shape has too many elements");
        }
    }
    return count;
}

double TensorView::operator[](std::size_t index) const {
    switch (type) {
    case NumberType::float64:
        return load<double>(bytes, index);
    case NumberType::float32:
        return load<float>(bytes, index);
    case NumberType::float16:
        return from_half(load<std::uint16_t>(bytes, index));
    case NumberType::bfloat16:
        return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(bytes, index)} << 16);
    case NumberType::int64:
        break;
    }
    return static_cast<double>(load<std::int64_t>(bytes, index));
}

std::vector<std::uint64_t> sample_indices(std::uint64_t size, std::uint64_t count) {
    std::uint64_t stride = count >= size ? 1 : size * 6180 / 10000;
    while (std::gcd(stride, size) != 1) {
        ++stride;
    }
    std::vector<std::uint64_t> indices;
    for (std::uint64_t index = 0; indices.size() < std::min(count, size);
         index = (index + stride) % size) {
        indices.push_back(index);
    }
    return indices;
}

} // namespace lockstep::bench
