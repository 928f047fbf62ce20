#include "base/error.hpp"
#include "base/time_span.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

using namespace lockstep;

TEST_CASE("a span has one normal form, or a hint at one", "[time]") {
    const std::string usual = "write one such as `7 days`, `24 hours` or `P7D`";
    const auto [text, outcome] = GENERATE_COPY(table<std::string, std::string>({
        {"7 days", "7 days"},
        {"1 week", "7 days"},
        {"24 hours", "1 day"},
        {"1w 2d", "9 days"},
        {" 1 Week, 12 hrs ago", "180 hours"},
        {"1.5h", "90 minutes"},
        {"0 days", "0 days"},
        {"P7D", "7 days"},
        {"-p1wT1M1S", "604861 seconds"},
        {"1 month", "write `30 days`"},
        {"3M", "write `90 days`"},
        {"P1Y2M", "write `425 days`"},
        {"7", usual},
        {"P", usual},
        {"", usual},
        {"7 fortnights", usual},
        {"999999999 weeks", usual},
    }));
    CAPTURE(text);
    try {
        const std::string normal = TimeSpan::parse(text).str();
        CHECK(normal == outcome);
    } catch (const Error& error) {
        CHECK(error.hint() == outcome);
    }
}
