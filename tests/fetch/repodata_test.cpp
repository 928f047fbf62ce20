#include "fetch/conda/records.hpp"
#include "fetch/conda/repodata_index.hpp"
#include "tests/support/errors.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

using Strings = std::vector<std::string>;

RepodataIndex index_of(std::string_view json, std::size_t piece_size = 1 << 16) {
    const TemporaryDirectory folder;
    AtomicFile chunks(folder.path() / "index");
    MemoryStream stream(json, piece_size);
    CacheEntry entry{.payload = build_repodata_index(stream, chunks)};
    entry.file = File::open_to_read(chunks.draft());
    return RepodataIndex(std::move(entry));
}

Strings filenames(const RepodataIndex& index, const std::string& name) {
    Strings found;
    for (const auto& record :
         parse_records(index.records_json(name).value_or(""), {.name = name})) {
        found.push_back(record.filename);
    }
    return found;
}

conda::Record record_with(std::string_view fields) {
    const auto json = fmt::format(R"({{"a-1-b_0.conda": {{"version": "1", {}}}}})", fields);
    return parse_records(json, {.name = "a"}).at(0);
}

TEST_CASE("repodata reads the same wherever its pieces break", "[repodata]") {
    const auto index = index_of(R"( {
        "signatures": {"x": {"y": {"z": ["}", 1, {"name": "no"}]}}},
        "packages": {
            "a-1-0.tar.bz2": {"name": "a", "version": "1"},
            "a-2-0.tar.bz2" : { "license": "\"}{\\", "version": "2", "name" : "a" },
            "b-1-0.tar.bz2": {"about": {"name": "a"}, "summary": "name", "version": "1"},
            "b-2-0.tar.bz2": null,
            "odd.tar.bz2": {"name": "\u0041", "version": "3"},
            "a-4-0.tar.bz2": {"name": "a", "version": "4 5"},
            "../a-5-0.tar.bz2": {"name": "a", "version": "5"},
            "a-6-0.tar.bz2": {"name": "a", "version": "6"}
        },
        "packages.conda": {"a-1-0.conda": {"name": "a", "version": "1"}},
        "v3": {"conda": {"b-3-0": {"version": "3"}, "b-4-0": {"name": "b", "version": "4"}},
               "whl": {"c-1-0": {"name": "c", "version": "1"}},
               "tar.bz2": {"b-5-0" : {"name": "b", "version": "5"}}},
        "removed": ["a-6-0.tar.bz2", "gone-1-0.conda", "b-4-0.conda"],
        "info": {"base_url": "../store"}, "repodata_version": 2} )",
                                GENERATE(1U, 2U, 3U, 7U, 64U, 4096U));
    CHECK(index.names() == Strings{"a", "b"});
    CHECK(filenames(index, "a") == Strings{"a-1-0.conda", "a-2-0.tar.bz2", "odd.tar.bz2"});
    CHECK(filenames(index, "b") == Strings{"b-1-0.tar.bz2", "b-3-0.conda", "b-5-0.tar.bz2"});
    CHECK(filenames(index, "c").empty());
    CHECK(index.base_url() == "../store");
}

TEST_CASE("repodata may be empty", "[repodata]") {
    const std::string json =
        GENERATE("", "{}", R"({"packages": null, "info": null, "removed": 0})");
    CHECK(index_of(json).names().empty());
}

TEST_CASE("repodata that is cut anywhere is refused", "[repodata]") {
    const std::string_view json =
        R"({"info": {}, "packages": {"a-1-0.conda": {"name": "a"}}, "removed": ["b"], "v": 1})";
    for (std::size_t size = 1; size < json.size(); ++size) {
        CAPTURE(size);
        CHECK(error_of([&] { return index_of(json.substr(0, size)); }).code() ==
              ErrorCode::invalid_source);
    }
}

TEST_CASE("what is not repodata is refused", "[repodata]") {
    const std::string json =
        GENERATE("[]", "Not Found", "{} {}", R"({"packages": {1: {}}})", R"({"packages": {,}})",
                 R"({"a": 1 "b": [}})", R"({"status": "maintenance"})");
    CAPTURE(json);
    CHECK(error_of([&] { return index_of(json); }).code() == ErrorCode::invalid_source);
}

TEST_CASE("an endless record is refused", "[repodata]") {
    const auto json = R"({"packages": {"a": {"b": ")" + std::string(5'000'000, 'x');
    CHECK(error_of([&] { return index_of(json); }).code() == ErrorCode::limit_exceeded);
}

TEST_CASE("shuffled records are found across batches", "[repodata]") {
    std::vector<int> numbers(3000);
    std::iota(numbers.begin(), numbers.end(), 0);
    std::shuffle(numbers.begin(), numbers.end(),
                 std::mt19937(1)); // NOLINT(*-random-generator-seed)
    std::string json = R"({"packages.conda": {)";
    for (const int number : numbers) {
        json +=
            fmt::format(R"("p{0}-{1}-0.conda": {{"name": "p{0}", "version": "{1}", "x": "{2}"}},)",
                        number % 30, number, std::string(4000, 'x'));
    }
    json.back() = '}';
    const auto index = index_of(json + "}");
    REQUIRE(index.names().size() == 30);
    for (const auto& name : index.names()) {
        const auto found = filenames(index, name);
        CHECK(found.size() == 100);
        CHECK(std::ranges::is_sorted(found));
    }
}

TEST_CASE("a record's fields are read in each of their spellings", "[repodata]") {
    using conda::Noarch;
    CHECK(record_with(R"("timestamp": 1700000000)").timestamp_ms == 1'700'000'000'000);
    CHECK(record_with(R"("timestamp": 1700000000123)").timestamp_ms == 1'700'000'000'123);
    CHECK(record_with(R"("timestamp": 1700000000.5)").timestamp_ms == 1'700'000'000'000);
    CHECK(record_with(R"("noarch": true)").noarch == Noarch::generic);
    CHECK(record_with(R"("noarch": false)").noarch == Noarch::none);
    CHECK(record_with(R"("noarch": null)").noarch == Noarch::none);
    CHECK(record_with(R"("noarch": "python")").noarch == Noarch::python);
    CHECK(record_with(R"("noarch": {"type": "python"})").noarch == Noarch::python);
    CHECK(record_with(R"("track_features": "x, y z")").track_features == Strings{"x", "y", "z"});
    CHECK(record_with(R"("track_features": ["x", "y"])").track_features == Strings{"x", "y"});
    CHECK(record_with(R"("track_features": "")").track_features.empty());
    CHECK(record_with(R"("depends": null)").depends.empty());
    CHECK(record_with(R"("build_number": "7")").build_number == 7);
    CHECK(record_with(R"("license": null)").build == "b_0");
    CHECK_FALSE(record_with(R"("sha256": "abc")").sha256);
    CHECK_FALSE(record_with(R"("size": -1)").size);
}

} // namespace
} // namespace lockstep::fetch
