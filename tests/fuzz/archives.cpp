// Targets for packages and what they hold.

#include "base/archive/tar_writer.hpp"
#include "base/archive/zip.hpp"
#include "base/io/checksums.hpp"
#include "base/text.hpp"
#include "fetch/pypi/sdist_metadata.hpp"
#include "install/plan/rewrite.hpp"
#include "install/store/conda_info.hpp"
#include "install/tree/directory_index.hpp"
#include "install/tree/inventory.hpp"
#include "tests/fuzz/targets.hpp"

#include <cstdint>
#include <initializer_list>

namespace lockstep::fuzz {
namespace {

class MemorySource : public ByteSource {
public:
    explicit MemorySource(std::string_view bytes) : bytes_(bytes) {}

    std::uint64_t size() const override { return bytes_.size(); }
    void read_at(std::uint64_t offset, char* buffer, std::size_t size) const override {
        if (offset > bytes_.size() || size > bytes_.size() - offset) {
            throw Error(ErrorCode::io, "the archive ends too early");
        }
        bytes_.copy(buffer, size, offset);
    }

private:
    std::string_view bytes_;
};

void zip(std::string_view input) {
    const MemorySource archive(input);
    if (const auto first = peek_zip_entry(archive, 0)) {
        require(first->next_offset > 0, "following an archive makes progress");
    }
    for (const ZipEntry& entry : read_zip_directory(archive)) {
        std::uint64_t size = 0;
        std::uint32_t crc = 0;
        read_zip_entry(archive, entry, [&](std::string_view piece) {
            size += piece.size();
            crc = update_crc32(crc, piece);
            require(size <= entry.size, "no more is unpacked than was declared");
        });
        require(size == entry.size && crc == entry.crc32, "an entry is what the directory says");
    }
}

/// The input is names and contents of files in turn, between `~`.
void conda_info(std::string_view input) {
    const auto parts = split(input, '~');
    CondaInfo::Files files{{"index.json", "{}"}};
    for (std::size_t i = 1; i < parts.size(); i += 2) {
        files.insert_or_assign(std::string(parts[i - 1]), parts[i]);
    }
    for (const auto& [path, use] : CondaInfo::parse(files).paths) {
        require(!path.starts_with('/') && ("/" + path + "/").find("/../") == std::string::npos,
                "a path stays in its package");
    }
}

/// The input is as for `conda_info`.
void sdist_needs(std::string_view input) {
    const auto parts = split(input, '~');
    std::string archive;
    TarWriter writer([&](std::string_view piece) { archive += piece; });
    for (std::size_t i = 1; i < parts.size(); i += 2) {
        writer.add({.name = std::string(parts[i - 1]), .size = parts[i].size()});
        writer.write(parts[i]);
    }
    writer.finish();
    const std::string headers = fetch::read_sdist_metadata(MemorySource(archive), "a-1.tar.gz");
    require(headers.ends_with('\n'), "the last header is whole");
}

void entry_points(std::string_view input) {
    for (const EntryPoint& entry : parse_entry_points(input)) {
        require(entry.name != ".." && entry.name.find('/') == std::string::npos,
                "a command is no path");
        require((entry.module + entry.function).find_first_of(" ;(\n") == std::string::npos,
                "a function is no other code");
    }
}

std::string rewritten(StoredFile::Use use, std::string_view input, std::size_t piece_size) {
    std::string output;
    MemoryStream stream(input, piece_size);
    rewrite_prefix(
        use, "/place/place", "/p q", "/p q/python",
        [&](const ByteSink& sink) { copy_bytes(stream, sink); },
        [&](std::string_view piece) { output += piece; });
    return output;
}

void prefix(std::string_view input) {
    using Use = StoredFile::Use;
    for (const Use use : {Use::text_prefix, Use::binary_prefix, Use::python_script}) {
        const std::string whole = rewritten(use, input, input.size());
        require(whole == rewritten(use, input, 1 + input.size() % 17),
                "where the file is cut makes no difference");
        require(use != Use::binary_prefix || whole.size() == input.size(),
                "a binary file keeps its size");
    }
}

/// Each number as `width` bytes, the lowest first.
std::string fields(int width, std::initializer_list<std::uint64_t> numbers) {
    std::string bytes;
    for (const std::uint64_t number : numbers) {
        for (int i = 0; i < width; ++i) {
            bytes += static_cast<char>(number >> (8 * i));
        }
    }
    return bytes;
}

/// The input lacks the checksum, which would turn nearly every change away.
template <auto decode, auto encode>
void checksummed(std::string_view input) {
    require_stable(encode(decode(std::string(input) + fields(4, {update_crc32(0, input)}))),
                   [](const std::string& bytes) { return encode(decode(bytes)); });
}

void outline(std::string_view input) {
    const std::string bytes = std::string(input) + fields(4, {update_crc32(0, input)});
    std::size_t size = 0;
    for (const IndexedFolder& folder : decode_directory_index(bytes)) {
        size += std::string(folder.path).size() + std::string(folder.names).size();
    }
    require(size <= input.size(), "a directory index holds no more than its bytes");
}

std::string without_checksum(const std::string& document) {
    return document.substr(0, document.size() - 4);
}

/// An archive of one file, `a`. The wide form is deflated, and has zip64 records.
std::string zip_seed(bool wide) {
    const std::string data = wide ? std::string("\x01\x02\0\xfd\xffhi", 7) : "hi";
    const std::string extra = wide ? fields(2, {1, 16}) + fields(8, {2, data.size()}) : "";
    const std::uint64_t size = wide ? 0xffffffff : 2;
    const std::string header = fields(2, {45, 0, wide ? 8U : 0U, 0, 0}) +
                               fields(4, {update_crc32(0, "hi"), size, size}) +
                               fields(2, {1, extra.size()});
    const std::string entry = "PK\3\4" + header + "a" + extra + data;
    const std::string listing = "PK\1\2" + fields(2, {0x32d}) + header +
                                fields(2, {0, 0, 0, 0, 0100644, 0, 0}) + "a" + extra;
    std::string archive = entry + listing;
    if (wide) {
        archive += "PK\6\6" + fields(8, {44}) + fields(2, {45, 45}) +
                   fields(8, {0, 1, 1, listing.size(), entry.size()}) + "PK\6\7" + fields(4, {0}) +
                   fields(8, {archive.size()}) + fields(4, {1});
    }
    return archive + "PK\5\6" + fields(2, {0, 0, 1, 1}) +
           fields(4, {listing.size(), entry.size()}) + fields(2, {0});
}

} // namespace

std::vector<Target> archive_targets() {
    return {
        {"zip", zip, {zip_seed(false), zip_seed(true)}},
        {"conda-info",
         conda_info,
         {R"(index.json~{"noarch": "python", "license": "MIT", "timestamp": 1}~link.json~
             {"noarch": {"type": "python", "entry_points": ["a = b.c:d"]}}~paths.json~
             {"paths": [{"_path": "./a/b", "path_type": "hardlink", "no_link": true,
                         "prefix_placeholder": "/x", "file_mode": "binary"}]})",
          "files~a/b\nc d~has_prefix~/x text a/b\n\"c d\"~no_link~a/b"}},
        {"sdist-needs",
         sdist_needs,
         {"a-1/PKG-INFO~Name: a\n\nText~a-1/a.egg-info/requires.txt~b<2 # c\n[x:os_name=='nt']\nd; "
          "os_name=='nt'"}},
        {"entry-points",
         entry_points,
         {"[console_scripts]\na-b = c.d:e.f [x]\n# note\n[other]\ng=h"}},
        {"prefix",
         prefix,
         {"#!/place/place/bin/python -u\n# coding: utf-8\n/place/place/lib", "#!python\r\nx",
          std::string("a\0/place/place:/place/place/x\0b", 31)}},
        {"listing",
         checksummed<decode_contents, encode_contents>,
         {without_checksum(
             encode_contents({.files = {{.path = "a/b"}}, .entry_points = {{"a", "b", "c"}}}))}},
        {"outline", outline, {without_checksum(encode_directory_index({{.path = "a/b"}}, {"a"}))}},
        {"inventory",
         checksummed<decode_inventory, encode_inventory>,
         {without_checksum(encode_inventory({{.path = "a/b", .package = "a"}}))}},
    };
}

} // namespace lockstep::fuzz
