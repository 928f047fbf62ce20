#include "install/store/contents.hpp"

#include "base/io/binary.hpp"

namespace lockstep {
namespace {

constexpr std::string_view listing_format = "lockstep listing 1\n";

void encode_file(Encoder& out, const StoredFile& file) {
    out.text(file.path);
    out.number(static_cast<std::uint64_t>(file.kind));
    out.number(static_cast<std::uint64_t>(file.use));
    out.number(file.executable ? 1 : 0);
    out.number(file.size);
    out.number(static_cast<std::uint64_t>(file.modified));
    out.digest(file.sha256);
    out.text(file.detail);
}

void decode_file(Decoder& in, StoredFile& file) {
    file.path = in.text();
    file.kind = static_cast<StoredFile::Kind>(in.number());
    file.use = static_cast<StoredFile::Use>(in.number());
    file.executable = in.number() != 0;
    file.size = in.number();
    file.modified = static_cast<std::int64_t>(in.number());
    file.sha256 = in.digest();
    file.detail = in.text();
}

} // namespace

std::string encode_listing(const PackageContents& contents) {
    Encoder out(listing_format);
    out.text(contents.archive);
    out.text(contents.dist_info);
    out.number(contents.noarch_python ? 1 : 0);
    out.text(contents.license);
    out.number(contents.timestamp_ms);
    out.number(contents.entry_points.size());
    for (const EntryPoint& point : contents.entry_points) {
        out.text(point.name);
        out.text(point.module);
        out.text(point.function);
    }
    out.number(contents.files.size());
    for (const StoredFile& file : contents.files) {
        encode_file(out, file);
    }
    return std::move(out).finish();
}

PackageContents decode_listing(std::string_view bytes) {
    Decoder in(bytes, listing_format);
    PackageContents contents;
    contents.archive = in.text();
    contents.dist_info = in.text();
    contents.noarch_python = in.number() != 0;
    contents.license = in.text();
    contents.timestamp_ms = in.number();
    contents.entry_points.resize(in.count());
    for (EntryPoint& point : contents.entry_points) {
        point.name = in.text();
        point.module = in.text();
        point.function = in.text();
    }
    contents.files.resize(in.count());
    for (StoredFile& file : contents.files) {
        decode_file(in, file);
    }
    return contents;
}

} // namespace lockstep
