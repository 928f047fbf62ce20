#include "bench/tensor.hpp"

#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <cmath>
#include <random>
#include <set>

namespace lockstep::bench {

TEST_CASE("each number of a two-byte type is one ULP from the next", "[bench]") {
    const auto [type, infinity] = GENERATE(table<NumberType, std::uint16_t>(
        {{NumberType::float16, 0x7c00}, {NumberType::bfloat16, 0x7f80}}));
    const auto value = [type = type](std::uint16_t bits) {
        return TensorView{type, {1}, {reinterpret_cast<const char*>(&bits), sizeof bits}}[0];
    };
    std::uint16_t bits = 0;
    while (bits < infinity && ulp_distance(0, value(bits), type) == bits &&
           value(bits | 0x8000) == -value(bits)) {
        ++bits;
    }
    CHECK(bits == infinity);
    CHECK(std::isinf(value(infinity)));
    CHECK(std::isnan(value(infinity + 1)));
}

TEST_CASE("ULP are counted across zero and across binades", "[bench]") {
    CHECK(ulp_distance(1, 2, NumberType::float32) == 1U << 23);
    CHECK(ulp_distance(-0x1p-149, 0x1p-149, NumberType::float32) == 2);
    CHECK(ulp_distance(-0.0, 0.0, NumberType::float32) == 0);
    CHECK(ulp_distance(1, std::nextafter(1.0, 0.0), NumberType::float64) == 1);
    CHECK(ulp_distance(-3, 4, NumberType::int64) == 7);
}

TEST_CASE("a float32 survives its shortest decimal form", "[bench]") {
    std::mt19937 random(1);
    for (int i = 0; i < 5000; ++i) {
        const double value =
            std::bit_cast<float>(static_cast<std::uint32_t>(random() % 0x7f800000));
        REQUIRE(from_decimal(to_decimal(value, NumberType::float32), NumberType::float32) == value);
    }
    CHECK(to_decimal(0.1F, NumberType::float32) == 0.1);
}

TEST_CASE("the sample is part of the report format", "[bench]") {
    CHECK(sample_indices(3, 1024) == std::vector<std::uint64_t>{0, 1, 2});
    CHECK(sample_indices(0, 1024).empty());
    CHECK(sample_indices(65536, 4) == std::vector<std::uint64_t>{0, 40501, 15466, 55967});
    for (std::uint64_t size = 2; size < 200; ++size) {
        const auto indices = sample_indices(size, size - 1);
        REQUIRE(std::set(indices.begin(), indices.end()).size() == size - 1);
    }
}

} // namespace lockstep::bench
