#include "fetch/pypi/encoded_files.hpp"

#include "base/io/binary.hpp"

#include <algorithm>
#include <unordered_map>

namespace lockstep::fetch {

namespace {

// The form is the first URL, the distinct tags, a FileRow for each file, and the files.

struct FileRow {
    std::uint32_t tags; ///< a place among the distinct tags
    std::uint32_t start;
};

template <typename Value>
void encode_optional(Encoder& out, const std::optional<Value>& value) {
    out.fixed<std::uint8_t>(value ? 1 : 0);
    if (value) {
        out.fixed(*value);
    }
}

template <typename Value>
std::optional<Value> decode_optional(Decoder& in) {
    return in.fixed<std::uint8_t>() != 0 ? std::optional(in.fixed<Value>()) : std::nullopt;
}

/// Leaves out the start that it shares with the page's first URL, and the file's name.
void encode_url(Encoder& out, const pypi::IndexFile& file, std::string_view first_url) {
    std::string_view url = file.url.reveal();
    const bool ends_with_name = url.ends_with(file.filename);
    url.remove_suffix(ends_with_name ? file.filename.size() : 0);
    const auto shared = std::ranges::mismatch(url, first_url).in1 - url.begin();
    out.number(static_cast<std::uint64_t>(shared));
    out.text(url.substr(shared));
    out.fixed<std::uint8_t>(ends_with_name ? 1 : 0);
}

void decode_url(Decoder& in, pypi::IndexFile& file, std::string_view first_url) {
    const std::string_view start = first_url.substr(0, in.number());
    const std::string_view middle = in.text();
    const std::string_view end = in.fixed<std::uint8_t>() != 0 ? file.filename : std::string_view();
    std::string url;
    url.reserve(start.size() + middle.size() + end.size());
    url.append(start).append(middle).append(end);
    file.url = Url(std::move(url));
}

void encode_file(Encoder& out, const pypi::IndexFile& file, std::string_view first_url) {
    out.text(file.filename);
    encode_url(out, file, first_url);
    encode_optional(out, file.sha256);
    encode_optional(out, file.size);
    encode_optional(out, file.upload_time);
    out.text(file.requires_python);
    out.fixed<std::uint8_t>(file.yanked ? 1 : 0);
    if (file.yanked) {
        out.text(*file.yanked);
    }
    out.fixed<std::uint8_t>(file.has_metadata ? 1 : 0);
    encode_optional(out, file.metadata_sha256);
}

void decode_file(Decoder in, pypi::IndexFile& file, std::string_view first_url) {
    file.filename = in.text();
    decode_url(in, file, first_url);
    file.sha256 = decode_optional<Sha256>(in);
    file.size = decode_optional<std::uint64_t>(in);
    file.upload_time = decode_optional<Timestamp>(in);
    file.requires_python = in.text();
    if (in.fixed<std::uint8_t>() != 0) {
        file.yanked = in.text();
    }
    file.has_metadata = in.fixed<std::uint8_t>() != 0;
    file.metadata_sha256 = decode_optional<Sha256>(in);
}

} // namespace

std::string encode_files(const std::vector<pypi::IndexFile>& files) {
    const std::string_view first_url =
        files.empty() ? std::string_view() : files.front().url.reveal();
    const auto first_dated =
        std::ranges::find_if(files, [](const auto& file) { return file.upload_time.has_value(); });
    std::unordered_map<std::string_view, std::uint32_t> places;
    Encoder distinct;
    Encoder rows;
    Encoder bodies;
    for (auto file = files.begin(); file != files.end(); ++file) {
        // These two get no tags, so they are always decoded, and show a reader that the page has
        // files, and dates.
        const bool is_witness = file == files.begin() || file == first_dated;
        const std::string_view tags = is_witness ? "" : pypi::wheel_tags(file->filename);
        const auto [place, is_new] = places.try_emplace(tags, places.size());
        if (is_new) {
            distinct.text(tags);
        }
        rows.fixed(FileRow{place->second, static_cast<std::uint32_t>(bodies.bytes().size())});
        encode_file(bodies, *file, first_url);
    }
    Encoder out;
    out.text(first_url);
    out.text(distinct.bytes());
    out.text(rows.bytes());
    out.raw(bodies.bytes());
    return std::move(out).take();
}

std::vector<pypi::IndexFile> decode_files(std::string_view bytes, const pypi::TagPriority* tags) {
    Decoder in(bytes);
    const std::string_view first_url = in.text();
    std::vector<bool> wanted;
    for (Decoder distinct(in.text()); !distinct.rest().empty();) {
        const std::string_view each = distinct.text();
        wanted.push_back(tags == nullptr || each.empty() || tags->rank(each));
    }
    std::vector<std::uint32_t> starts;
    for (Decoder rows(in.text()); !rows.rest().empty();) {
        const auto row = rows.fixed<FileRow>();
        if (row.tags >= wanted.size() || wanted[row.tags]) {
            starts.push_back(row.start);
        }
    }
    const std::string_view bodies = in.rest();
    std::vector<pypi::IndexFile> files;
    files.reserve(starts.size());
    for (const std::size_t start : starts) {
        decode_file(Decoder(bodies.substr(std::min(start, bodies.size()))), files.emplace_back(),
                    first_url);
    }
    return files;
}

} // namespace lockstep::fetch
