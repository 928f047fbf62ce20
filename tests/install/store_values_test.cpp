#include "base/error.hpp"
#include "install/store/contents.hpp"
#include "install/store/member_path.hpp"
#include "install/store/staging.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

namespace lockstep {

TEST_CASE("member paths are normalised or refused", "[store]") {
    CHECK(member_path("./a//b/./c/") == "a/b/c");
    CHECK(member_path("./").empty());
    CHECK(member_path("..a/b..") == "..a/b..");
    const std::string bad = GENERATE(as<std::string>(), "/a", "..", "a/../b", "a\nb",
                                     std::string("a\0b", 3), std::string(256, 'a'));
    CHECK_THROWS_AS(member_path(bad), Error);
}

TEST_CASE("bytecode names its source", "[store]") {
    const auto [bytecode, source] = GENERATE(table<std::string, std::string>({
        {"a/__pycache__/b.cpython-312.pyc", "a/b.py"},
        {"__pycache__/b.c.cpython-312.opt-2.pyc", "b.c.py"},
        {"a/b.pyc", ""},
        {"a__pycache__/b.cpython-312.pyc", ""},
    }));
    CHECK(source_of_bytecode(bytecode) == source);
}

TEST_CASE("only script groups of entry_points.txt become commands", "[store]") {
    const auto points =
        parse_entry_points("[console_scripts]\r\n# note\r\n a.b-c = m.n : f.g [x]\r\n"
                           "[plugins]\nany thing\n[gui_scripts]\nw=m:f");
    CHECK(points == std::vector<EntryPoint>{{"a.b-c", "m.n", "f.g"}, {"w", "m", "f"}});
    CHECK_THROWS_AS(EntryPoint::parse("a = m"), Error);
    CHECK_THROWS_AS(EntryPoint::parse("a = m:f\nimport os"), Error);
}

TEST_CASE("a listing reads back, and any damage to it is noticed", "[store]") {
    const PackageContents contents{.archive = "a.conda",
                                   .files = {{.path = "lib/a",
                                              .use = StoredFile::Use::binary_prefix,
                                              .executable = true,
                                              .size = 5'000'000'000,
                                              .sha256 = Sha256::of("a"),
                                              .detail = "/placeholder"}},
                                   .entry_points = {{"a", "b", "c"}},
                                   .noarch_python = true};
    const std::string bytes = encode_contents(contents);
    CHECK(decode_contents(bytes) == contents);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        std::string flipped = bytes;
        flipped[i] = static_cast<char>(flipped[i] ^ 1);
        CHECK_THROWS_AS(decode_contents(flipped), Error);
        CHECK_THROWS_AS(decode_contents(bytes.substr(0, i)), Error);
    }
}

TEST_CASE("the limits on unpacking hold at their edges", "[store]") {
    UnpackLimits bytes(1'000'000);
    bytes.admit(4'100'000'000);
    CHECK_THROWS_AS(bytes.admit(1), Error);
    CHECK_THROWS_AS(bytes.admit(UINT64_MAX), Error);

    UnpackLimits members(1);
    for (int i = 0; i < 500'000; ++i) {
        members.admit(0);
    }
    CHECK_THROWS_AS(members.admit(0), Error);
}

} // namespace lockstep
