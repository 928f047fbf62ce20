#include "base/error.hpp"
#include "install/store/spool.hpp"

#include <catch2/catch_test_macros.hpp>

#include <future>
#include <random>

namespace lockstep {
namespace {

constexpr std::size_t step = 100'000;
constexpr std::size_t archive_size = 90 * step;

std::string archive(unsigned seed = 1) {
    std::mt19937 random(seed);
    std::string bytes(archive_size, '\0');
    for (std::size_t at = 0; at < bytes.size(); at += 61) {
        bytes[at] = static_cast<char>(random());
    }
    return bytes;
}

bool holds(const ByteSource& source, std::string_view bytes, std::size_t offset, std::size_t size) {
    std::string found(size, '\0');
    source.read_at(offset, found.data(), size);
    return found == bytes.substr(offset, size);
}

} // namespace

TEST_CASE("a spool keeps all that nobody discards", "[spool]") {
    const TemporaryDirectory folder;
    const std::string bytes = archive();
    {
        Spool spool(folder.path() / "spool", bytes.size(), [] { return true; });
        spool.received(bytes + "beyond its size");
        spool.complete();
        CHECK(spool.is_whole());
        CHECK(holds(spool, bytes, 0, bytes.size()));
        CHECK_THROWS_AS(holds(spool, bytes, bytes.size() - 1, 2), Error);
        CHECK(fs::exists(folder.path() / "spool"));
    }
    CHECK(fs::is_empty(folder.path()));
}

TEST_CASE("a reader that keeps up spares a spool its file", "[spool]") {
    const TemporaryDirectory folder;
    const std::string bytes = archive();
    Spool spool(folder.path() / "spool", bytes.size());
    const SpoolPassage passage(spool, 0, bytes.size());
    constexpr std::size_t lead = 5 * step;
    spool.received(bytes.substr(0, lead));
    for (std::size_t at = 0; at + lead < bytes.size(); at += step) {
        REQUIRE(holds(passage, bytes, at, step));
        spool.received(bytes.substr(at + lead, step));
    }
    spool.complete();
    passage.leave();
    CHECK(fs::is_empty(folder.path()));
    CHECK_FALSE(spool.is_whole());
    CHECK_THROWS_AS(holds(spool, bytes, 0, 1), Error);
    CHECK(holds(spool, bytes, bytes.size() - step, step));
}

TEST_CASE("a reader that needs the end first does not block the writer", "[spool]") {
    const TemporaryDirectory folder;
    const std::string bytes = archive();
    Spool spool(folder.path() / "spool", bytes.size(), [] { return true; });
    spool.discard(0, 10 * step);
    auto reader = std::async(std::launch::async, [&] {
        return holds(spool, bytes, 89 * step, step) && holds(spool, bytes, 10 * step, 80 * step);
    });
    spool.received(bytes);
    spool.complete();
    CHECK(reader.get());
}

TEST_CASE("after a restart a spool holds all of the second download", "[spool]") {
    const TemporaryDirectory folder;
    Spool spool(folder.path() / "spool", archive_size);
    spool.received(archive().substr(0, 70 * step));
    spool.discard(0, 20 * step);
    spool.restarted();
    CHECK_THROWS_AS(holds(spool, "", 30 * step, 1), Error);
    spool.discard(20 * step, 40 * step);
    const std::string second = archive(2);
    spool.received(second);
    spool.complete();
    CHECK(spool.is_whole());
    CHECK(holds(spool, second, 0, second.size()));
}

} // namespace lockstep
