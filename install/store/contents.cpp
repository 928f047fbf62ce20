#include "install/store/contents.hpp"

#include "base/io/binary.hpp"

namespace lockstep {
namespace {

constexpr std::string_view contents_format = "lockstep listing 1\n";

/// The stored form, for an Encoder or a Decoder.
template <typename Coder, typename Contents>
void code_contents(Coder& coder, Contents& contents) {
    coder.fields(contents.archive, contents.dist_info, contents.noarch_python, contents.license,
                 contents.timestamp_ms);
    for (auto& point : coder.list(contents.entry_points)) {
        coder.fields(point.name, point.module, point.function);
    }
    for (auto& file : coder.list(contents.files)) {
        coder.fields(file.path, file.kind, file.use, file.executable, file.size, file.modified,
                     file.sha256, file.detail);
    }
}

} // namespace

std::string encode_contents(const PackageContents& contents) {
    Encoder out(contents_format);
    code_contents(out, contents);
    return std::move(out).finish();
}

PackageContents decode_contents(std::string_view bytes) {
    Decoder in(bytes, contents_format);
    PackageContents contents;
    code_contents(in, contents);
    return contents;
}

} // namespace lockstep
