#include "fetch/conda/records.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "packages/pypi/page_fields.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <simdjson.h>
#include <unordered_map>

namespace lockstep::fetch {

namespace {

using simdjson::dom::element;

std::string_view text_of(element value) {
    std::string_view text;
    return value.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

std::optional<std::uint64_t> number_of(element value) {
    std::uint64_t whole = 0;
    if (value.get(whole) == simdjson::SUCCESS) {
        return whole;
    }
    double real = 0;
    if (value.get(real) == simdjson::SUCCESS && real >= 0 && real < 1e18) {
        return static_cast<std::uint64_t>(real);
    }
    return parse_unsigned(text_of(value));
}

std::vector<std::string> list_of(element value) {
    std::vector<std::string> items;
    simdjson::dom::array array;
    if (value.get(array) == simdjson::SUCCESS) {
        items.reserve(array.size());
        for (const element item : array) {
            if (const auto text = text_of(item); !text.empty()) {
                items.emplace_back(text);
            }
        }
    }
    return items;
}

/// A list, or one string with spaces or commas.
std::vector<std::string> features_of(element value) {
    const auto text =
        replace_all(value.is_array() ? join(list_of(value), " ") : text_of(value), ",", " ");
    const auto words = split_words(text);
    return {words.begin(), words.end()};
}

std::map<std::string, std::vector<std::string>> groups_of(element value) {
    std::map<std::string, std::vector<std::string>> groups;
    simdjson::dom::object members;
    if (value.get(members) == simdjson::SUCCESS) {
        for (const auto [name, specs] : members) {
            if (is_word(name, "_.+-")) {
                groups[std::string(name)] = list_of(specs);
            }
        }
    }
    return groups;
}

conda::Noarch noarch_of(element value) {
    bool is_set = false;
    if (value.get(is_set) == simdjson::SUCCESS) {
        return is_set ? conda::Noarch::generic : conda::Noarch::none;
    }
    element type;
    const auto text = text_of(value["type"].get(type) == simdjson::SUCCESS ? type : value);
    if (text == "python") {
        return conda::Noarch::python;
    }
    return text == "generic" ? conda::Noarch::generic : conda::Noarch::none;
}

/// As in conda, a time that would lie after the year 9999 as seconds is in milliseconds.
std::int64_t milliseconds_of(element value) {
    constexpr std::uint64_t last_second = 253'402'300'799;
    const std::uint64_t time = number_of(value).value_or(0);
    return static_cast<std::int64_t>(time > last_second ? std::min(time, last_second * 1000)
                                                        : time * 1000);
}

void read_field(conda::Record& record, std::string_view key, element value) {
    if (key == "build") {
        record.build = text_of(value);
    } else if (key == "build_number") {
        record.build_number = number_of(value).value_or(0);
    } else if (key == "depends") {
        record.depends = list_of(value);
    } else if (key == "constrains") {
        record.constrains = list_of(value);
    } else if (key == "md5") {
        record.md5 = text_of(value);
    } else if (key == "sha256") {
        record.sha256 = pypi::digest_field(text_of(value));
    } else if (key == "size") {
        record.size = number_of(value);
    } else if (key == "timestamp") {
        record.timestamp_ms = milliseconds_of(value);
    } else if (key == "noarch") {
        record.noarch = noarch_of(value);
    } else if (key == "track_features") {
        record.track_features = features_of(value);
    } else if (key == "features") {
        record.features = features_of(value);
    } else if (key == "indexed_timestamp") {
        record.indexed_timestamp_ms = milliseconds_of(value);
    } else if (key == "extra_depends") {
        record.extra_depends = groups_of(value);
    } else if (key == "flags") {
        record.flags = list_of(value);
    } else if (key == "python_site_packages_path") {
        record.python_site_packages_path = text_of(value);
    }
}

/// The file name without its format's ending; empty for what is no package.
std::string_view stem_of(std::string_view filename) {
    for (const std::string_view ending : {".conda", ".tar.bz2"}) {
        if (filename.ends_with(ending) && pypi::is_plain_filename(filename)) {
            return filename.substr(0, filename.size() - ending.size());
        }
    }
    return {};
}

/// Most of a package's builds share their version with others, so each is parsed once.
using ParsedVersions = std::unordered_map<std::string_view, std::optional<conda::Version>>;

std::optional<conda::Record> read_record(conda::Record record, std::string_view filename,
                                         simdjson::dom::object fields, ParsedVersions& versions) {
    record.filename = filename;
    std::string_view version_text;
    for (const auto [key, value] : fields) {
        if (key == "version") {
            version_text = text_of(value);
        } else {
            read_field(record, key, value);
        }
    }
    const auto [place, is_new] = versions.try_emplace(version_text);
    if (is_new) {
        place->second = conda::Version::try_parse(version_text);
    }
    if (record.build.empty()) {
        const auto stem = stem_of(filename);
        record.build = stem.substr(stem.rfind('-') + 1);
    }
    const auto& version = place->second;
    if (!version || !pypi::is_plain_filename(record.build)) {
        return std::nullopt;
    }
    record.version = *version;
    return record;
}

/// The records that are not removed, by file name.
std::map<std::string_view, simdjson::dom::object> listed_files(simdjson::dom::object members) {
    std::map<std::string_view, simdjson::dom::object> files;
    std::vector<std::string_view> removed;
    for (const auto [filename, value] : members) {
        simdjson::dom::object fields;
        if (value.get(fields) != simdjson::SUCCESS) {
            removed.push_back(filename);
        } else if (!stem_of(filename).empty()) {
            files.insert_or_assign(files.end(), filename, fields);
        }
    }
    for (const auto filename : removed) {
        files.erase(filename);
    }
    return files;
}

/// Lasts until the thread's next call.
simdjson::dom::object members_of_records(std::string& json, std::string_view name) {
    thread_local simdjson::dom::parser parser;
    json.reserve(json.size() + simdjson::SIMDJSON_PADDING);
    simdjson::dom::object members;
    if (const auto failure = parser.parse(json.data(), json.size(), false).get(members)) {
        if (failure == simdjson::MEMALLOC) {
            throw std::bad_alloc();
        }
        throw Error(ErrorCode::invalid_source,
                    fmt::format("the records of `{}` are not valid JSON", printable(name)),
                    {simdjson::error_message(failure)});
    }
    return members;
}

} // namespace

bool marks_as_removed(std::string json, std::string_view name, std::string_view filename) {
    for (const auto [key, value] : members_of_records(json, name)) {
        if (key == filename && value.is_null()) {
            return true;
        }
    }
    return false;
}

std::vector<conda::Record> parse_records(std::string json, const conda::Record& common) {
    const auto files = listed_files(members_of_records(json, common.name));
    ParsedVersions versions;
    std::vector<conda::Record> records;
    records.reserve(files.size());
    for (const auto& [filename, fields] : files) {
        if (filename.ends_with(".tar.bz2") &&
            files.contains(std::string(stem_of(filename)) + ".conda")) {
            continue;
        }
        if (auto record = read_record(common, filename, fields, versions)) {
            records.push_back(std::move(*record));
        }
    }
    return records;
}

} // namespace lockstep::fetch
