#include "tests/fuzz/targets.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <utility>

namespace lockstep::fuzz {

TEST_CASE("every fuzz target accepts its seeds", "[fuzz]") {
    for (const Target& target : all_targets()) {
        CHECK_FALSE(target.seeds.empty());
        for (const std::string& seed : target.seeds) {
            CAPTURE(target.name, seed);
            CHECK_NOTHROW(target.run(seed));
        }
    }
}

TEST_CASE("inputs that once crashed a parser are refused", "[fuzz]") {
    const std::vector<std::pair<std::string_view, std::string>> findings{
        {"cached-page", std::string(8, '\x7f')},
        {"lock", "version = 1\n [\n    \"cpu\",\n]\n"},
        {"manifest", "[\n"},
        {"manifest", "pyth\u00f6n = 1\n"},
    };
    const auto targets = all_targets();
    for (const auto& finding : findings) {
        const auto target = std::find_if(targets.begin(), targets.end(), [&](const Target& known) {
            return known.name == finding.first;
        });
        CAPTURE(finding.first, finding.second);
        REQUIRE(target != targets.end());
        CHECK_THROWS_AS(target->run(finding.second), Error);
    }
}

} // namespace lockstep::fuzz
