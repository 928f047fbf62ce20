#include "fetch/pypi/packed_files.hpp"

#include "fetch/packing.hpp"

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
void pack_optional(std::string& out, const std::optional<Value>& value) {
    pack_value<std::uint8_t>(out, value ? 1 : 0);
    if (value) {
        pack_value(out, *value);
    }
}

template <typename Value>
std::optional<Value> unpack_optional(Unpacker& in) {
    return in.value<std::uint8_t>() != 0 ? std::optional(in.value<Value>()) : std::nullopt;
}

/// Leaves out the start that it shares with the listing's first URL, and the file's name.
void pack_url(std::string& out, const pypi::IndexFile& file, std::string_view first_url) {
    std::string_view url = file.url;
    const bool ends_with_name = url.ends_with(file.filename);
    url.remove_suffix(ends_with_name ? file.filename.size() : 0);
    const auto shared = std::ranges::mismatch(url, first_url).in1 - url.begin();
    pack_value(out, static_cast<std::uint32_t>(shared));
    pack_text(out, url.substr(shared));
    pack_value<std::uint8_t>(out, ends_with_name ? 1 : 0);
}

void unpack_url(Unpacker& in, pypi::IndexFile& file, std::string_view first_url) {
    const std::string_view start = first_url.substr(0, in.value<std::uint32_t>());
    const std::string_view middle = in.text();
    const std::string_view end = in.value<std::uint8_t>() != 0 ? file.filename : std::string_view();
    file.url.reserve(start.size() + middle.size() + end.size());
    file.url.append(start).append(middle).append(end);
}

void pack_file(std::string& out, const pypi::IndexFile& file, std::string_view first_url) {
    pack_text(out, file.filename);
    pack_url(out, file, first_url);
    pack_optional(out, file.sha256);
    pack_optional(out, file.size);
    pack_optional(out, file.upload_time);
    pack_text(out, file.requires_python);
    pack_value<std::uint8_t>(out, file.yanked ? 1 : 0);
    if (file.yanked) {
        pack_text(out, *file.yanked);
    }
    pack_value<std::uint8_t>(out, file.has_metadata ? 1 : 0);
    pack_optional(out, file.metadata_sha256);
}

void unpack_file(Unpacker in, pypi::IndexFile& file, std::string_view first_url) {
    file.filename = in.text();
    unpack_url(in, file, first_url);
    file.sha256 = unpack_optional<Sha256>(in);
    file.size = unpack_optional<std::uint64_t>(in);
    file.upload_time = unpack_optional<Timestamp>(in);
    file.requires_python = in.text();
    if (in.value<std::uint8_t>() != 0) {
        file.yanked = in.text();
    }
    file.has_metadata = in.value<std::uint8_t>() != 0;
    file.metadata_sha256 = unpack_optional<Sha256>(in);
}

} // namespace

std::string pack_files(const std::vector<pypi::IndexFile>& files) {
    const std::string_view first_url = files.empty() ? std::string_view() : files.front().url;
    const auto first_dated =
        std::ranges::find_if(files, [](const auto& file) { return file.upload_time.has_value(); });
    std::unordered_map<std::string_view, std::uint32_t> places;
    std::string distinct;
    std::string rows;
    std::string bodies;
    for (auto file = files.begin(); file != files.end(); ++file) {
        // Without tags they are always unpacked, and show that the page has files, and dates.
        const bool is_witness = file == files.begin() || file == first_dated;
        const std::string_view tags = is_witness ? "" : pypi::wheel_tags(file->filename);
        const auto [place, is_new] = places.try_emplace(tags, places.size());
        if (is_new) {
            pack_text(distinct, tags);
        }
        pack_value(rows, FileRow{place->second, static_cast<std::uint32_t>(bodies.size())});
        pack_file(bodies, *file, first_url);
    }
    std::string out;
    pack_text(out, first_url);
    pack_text(out, distinct);
    pack_text(out, rows);
    return out += bodies;
}

std::vector<pypi::IndexFile> unpack_files(std::string_view bytes, const pypi::TagPriority* tags) {
    Unpacker in(bytes);
    const std::string_view first_url = in.text();
    std::vector<bool> wanted;
    for (Unpacker distinct(in.text()); !distinct.empty();) {
        const std::string_view each = distinct.text();
        wanted.push_back(tags == nullptr || each.empty() || tags->rank(each));
    }
    std::vector<std::uint32_t> starts;
    for (Unpacker rows(in.text()); !rows.empty();) {
        const auto row = rows.value<FileRow>();
        if (row.tags >= wanted.size() || wanted[row.tags]) {
            starts.push_back(row.start);
        }
    }
    const std::string_view bodies = in.rest();
    std::vector<pypi::IndexFile> files;
    files.reserve(starts.size());
    for (const std::size_t start : starts) {
        unpack_file(Unpacker(bodies.substr(std::min(start, bodies.size()))), files.emplace_back(),
                    first_url);
    }
    return files;
}

} // namespace lockstep::fetch
