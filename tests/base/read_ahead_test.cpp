#include "base/os/read_ahead.hpp"

#include <catch2/catch_test_macros.hpp>
#include <stdexcept>

namespace lockstep {

TEST_CASE("pieces come in order, and then the end or the failure", "[read_ahead]") {
    for (const bool fails : {false, true}) {
        char count = 0;
        ReadAhead stream([&](char* buffer, std::size_t) -> std::size_t {
            if (count == 100 && fails) {
                throw std::range_error("failed");
            }
            *buffer = count;
            return count++ < 100 ? 1 : 0;
        });
        for (char expected = 0; expected < 100; ++expected) {
            REQUIRE(stream.next() == std::string(1, expected));
        }
        if (fails) {
            CHECK_THROWS_AS(stream.next(), std::range_error);
        } else {
            CHECK(stream.next().empty());
        }
    }
}

TEST_CASE("a reader may leave an endless stream", "[read_ahead]") {
    ReadAhead stream([](char*, std::size_t size) { return size; });
    CHECK_FALSE(stream.next().empty());
}

} // namespace lockstep
