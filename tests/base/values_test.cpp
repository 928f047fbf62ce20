#include "base/error.hpp"
#include "base/io/sha256.hpp"
#include "base/json.hpp"
#include "base/timestamp.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

using namespace lockstep;

TEST_CASE("a digest is computed, printed and read back", "[sha256]") {
    const std::string hex = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    CHECK(Sha256::of("abc").hex() == hex);
    CHECK(Sha256::parse("BA" + hex.substr(2)) == Sha256::of("abc"));
    CHECK_THROWS_AS(Sha256::parse("abc"), Error);
    CHECK_THROWS_AS(Sha256::parse(hex.substr(1) + "g"), Error);
}

TEST_CASE("a time is read as UTC", "[timestamp]") {
    const auto [text, normal] = GENERATE(table<std::string, std::string>({
        {"2026-01-21T16:22:05.123456Z", "2026-01-21T16:22:05Z"},
        {"2026-01-01 00:30:00+01:00", "2025-12-31T23:30:00Z"},
        {"2024-02-29", "2024-02-29T23:59:59Z"},
    }));
    CHECK(Timestamp::parse(text).str() == normal);
}

TEST_CASE("an impossible time is refused", "[timestamp]") {
    CHECK_THROWS_AS(Timestamp::parse(GENERATE("", "2026-02-30", "01/02/2026", "2026-01-01T25:00",
                                              "2026-01-01x")),
                    Error);
}

TEST_CASE("JSON keeps its order and survives a round trip", "[json]") {
    const std::string text = R"({"z":[1,-2.5,-0.0,true,null,[]],"a":"\"\\\n\u001b","o":{}})";
    const Json value = Json::parse(text);
    CHECK(value.dump(Json::Layout::compact) == text);
    CHECK(Json::parse(value.dump()) == value);
    CHECK(value["missing"]["deeper"].is_null());
    CHECK_THROWS_AS(value["z"].as_string(), Error);
    CHECK_THROWS_AS(Json::parse("{"), Error);
}
