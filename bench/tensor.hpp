#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::bench {

enum class NumberType { float64, float32, float16, bfloat16, int64 };

/// torch's name for it.
std::string_view to_string(NumberType type);
/// Throws Error.
NumberType parse_number_type(std::string_view name);
std::size_t size_of(NumberType type);

/// How many steps of `type` lead from `a` to `b`. Both must be finite.
std::uint64_t ulp_distance(double a, double b, NumberType type);
/// The number with the fewest decimal digits that `from_decimal` turns back into `value`.
double to_decimal(double value, NumberType type);
double from_decimal(double value, NumberType type);

using Shape = std::vector<std::uint64_t>;

/// Throws Error if the product overflows.
std::uint64_t element_count(const Shape& shape);

/// Elements in row-major order, little-endian, in bytes that someone else owns.
struct TensorView {
    NumberType type = NumberType::float32;
    Shape shape;
    std::string_view bytes;

    std::size_t size() const { return bytes.size() / size_of(type); }
    double operator[](std::size_t index) const;
};

/// Which `count` of `size` elements a report keeps: all in order, or else multiples of a stride
/// near the golden section that shares no factor with `size`, so that no row or column is favoured.
/// Part of the report format.
std::vector<std::uint64_t> sample_indices(std::uint64_t size, std::uint64_t count);

} // namespace lockstep::bench
