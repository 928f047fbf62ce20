#include "base/archive/decompress.hpp"
#include "base/archive/tar.hpp"
#include "base/archive/zip.hpp"
#include "base/error.hpp"
#include "base/io/checksums.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <fmt/format.h>
#include <random>
#include <stdexcept>
#include <utility>

namespace lockstep {
namespace {

/// Fails the test, with an exception that is no Error, for a read outside its bytes.
class Bytes final : public ByteSource {
public:
    explicit Bytes(std::string bytes) : bytes_(std::move(bytes)) {}

    std::uint64_t size() const override { return bytes_.size(); }
    void read_at(std::uint64_t offset, char* buffer, std::size_t size) const override {
        if (offset > bytes_.size() || size > bytes_.size() - offset) {
            throw std::out_of_range("read outside the archive");
        }
        std::memcpy(buffer, bytes_.data() + offset, size);
    }

private:
    std::string bytes_;
};

std::string little(std::uint64_t value, std::size_t width) {
    std::string bytes;
    for (; bytes.size() < width; value >>= 8) {
        bytes += static_cast<char>(value & 0xff);
    }
    return bytes;
}

/// Deflate data made of stored blocks.
std::string deflated(std::string_view data) {
    std::string out;
    do {
        const std::string_view block = data.substr(0, 0xffff);
        data.remove_prefix(block.size());
        out += little(data.empty() ? 1 : 0, 1) + little(block.size(), 2) + little(~block.size(), 2);
        out += block;
    } while (!data.empty());
    return out;
}

std::string zip_of(const std::string& name, const std::string& data) {
    const std::string packed = deflated(data);
    const std::string fields = little(20, 4) + little(8, 6) + little(update_crc32(0, data), 4) +
                               little(packed.size(), 4) + little(data.size(), 4) +
                               little(name.size(), 4);
    const std::string local = "PK\3\4" + fields + name + packed;
    const std::string central =
        "PK\1\2\24\3" + fields + little(0, 8) + little(0100755, 2) + little(0, 4) + name;
    return local + central + "PK\5\6" + little(0, 4) + little(1, 2) + little(1, 2) +
           little(central.size(), 4) + little(local.size(), 4) + little(0, 2);
}

std::string unzip(const Bytes& archive) {
    std::string all;
    for (const ZipEntry& entry : read_zip_directory(archive)) {
        all += entry.name + ':';
        read_zip_entry(archive, entry, [&all](std::string_view piece) { all += piece; });
    }
    return all;
}

std::string tar_of(const std::string& name, const std::string& data) {
    std::string header(512, '\0');
    const auto put = [&header](std::size_t at, const std::string& text) {
        header.replace(at, text.size(), text);
    };
    put(0, name);
    put(100, "0000755");
    put(124, fmt::format("{:011o}", data.size()));
    put(136, fmt::format("{:011o}", 1234));
    put(148, "        0");
    put(257, std::string("ustar\0"
                         "00",
                         8));
    unsigned sum = 0;
    for (const char c : header) {
        sum += static_cast<unsigned char>(c);
    }
    put(148, fmt::format("{:06o}", sum) + '\0');
    return header + data + std::string(1536 - data.size() % 512, '\0');
}

} // namespace

TEST_CASE("zip entries of every size read back", "[archives]") {
    for (const std::size_t size : {0U, 1U, 262'144U, 300'000U, 5'000'000U}) {
        const std::string data(size, 'x');
        const Bytes archive(zip_of("a/b", data));
        CHECK((unzip(archive) == "a/b:" + data));
        CHECK(read_zip_directory(archive).at(0).unix_mode == 0100755);
        const AnnouncedZipEntry first = peek_zip_entry(archive, 0).value();
        CHECK(first.entry.size == size);
        CHECK_FALSE(peek_zip_entry(archive, first.next_offset));
    }
}

TEST_CASE("a damaged zip archive is refused or reads the same", "[archives]") {
    const std::string good = zip_of("name", "contents");
    std::mt19937 random(1);
    for (int round = 0; round < 3000; ++round) {
        std::string bad = good;
        bad[random() % bad.size()] = static_cast<char>(round % 2 == 0 ? random() : 0xff);
        std::string result = "name:contents";
        try {
            result = unzip(Bytes(bad));
        } catch (const Error&) {
            continue;
        }
        REQUIRE(result == "name:contents");
    }
    for (std::size_t size = 0; size < good.size(); ++size) {
        CHECK_THROWS_AS(unzip(Bytes(good.substr(0, size))), Error);
    }
}

TEST_CASE("a large deflate stream that is cut short is noticed", "[archives]") {
    const std::string packed = deflated(std::string(3'000'000, 'x'));
    MemoryStream cut(std::string_view(packed).substr(0, packed.size() - 1));
    Decompressor inflated(cut, Compression::deflate, invalid_tar);
    CHECK_THROWS_AS(read_all(inflated), Error);
}

TEST_CASE("a tar archive reads from the middle of its source", "[archives]") {
    const std::string data(600'000, 'x');
    const std::string tar = tar_of("bin/tool", data);
    const Bytes source("before" + tar + "after");
    const auto contents = [&source](std::uint64_t size) {
        TarReader reader(source, 6, size);
        const TarEntry entry = reader.next().value();
        const std::string all =
            fmt::format("{} {:o} {} {}", entry.name, entry.mode, entry.modified, read_all(reader));
        return reader.next() ? "more" : all;
    };
    CHECK((contents(tar.size()) == "bin/tool 755 1234 " + data));
    CHECK_THROWS_AS(contents(tar.size() / 2), Error);
}

} // namespace lockstep
