#include "lockfiles/lock/section.hpp"

#include "base/text.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <tuple>

namespace lockstep {
namespace {

using Texts = std::vector<std::string>;

const Texts& kind_names() {
    static const Texts names{"wheel", "conda", "sdist", "git", "path"};
    return names;
}

std::string any_text(const std::string& text) {
    return text;
}

std::string lowercase(const std::string& text) {
    return to_lower(text);
}

bool is_segment(std::string_view text) {
    const auto is_barred = [](unsigned char c) {
        return c < 0x20 || c == 0x7f || c == '/' || c == '\\';
    };
    return text != "." && text != ".." && std::none_of(text.begin(), text.end(), is_barred);
}

/// Text that becomes part of a file's name.
std::string segment(const std::string& text) {
    if (!is_segment(text)) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` cannot be part of a file name");
    }
    return text;
}

std::string inner_path(const std::string& text) {
    const auto parts = split(text, '/');
    if (text.starts_with('/') || !std::all_of(parts.begin(), parts.end(), is_segment)) {
        throw Error(ErrorCode::invalid_input,
                    "`" + text + "` is not a path that stays inside its folder");
    }
    return text;
}

std::string project_name(const std::string& text) {
    return pypi::normalize_name(segment(text));
}

template <typename Record>
Field<Record> text(std::string key, std::string Record::* member,
                   std::string (*parse)(const std::string&) = any_text) {
    return field(std::move(key), member, text_of(parse), write_text);
}

template <typename Record>
Field<Record> flag(std::string key, bool Record::* member) {
    return field(std::move(key), member, std::mem_fn(&TomlValue::as_boolean),
                 TomlValue::of_boolean);
}

Field<LockedPackage> texts(std::string key, Texts LockedPackage::* member) {
    return field(std::move(key), member, list_of(any_text), write_texts);
}

Field<LockedPackage> count(std::string key, std::uint64_t LockedPackage::* member) {
    return field(std::move(key), member, std::mem_fn(&TomlValue::as_count), TomlValue::of_number);
}

TomlValue write_digest(const Sha256& digest) {
    return TomlValue::of(digest.hex());
}

TomlValue write_time(const std::optional<Timestamp>& time) {
    return TomlValue::of(time ? time->str() : "");
}

/// An empty reason still means that the file was yanked.
TomlValue write_yanked(const std::optional<std::string>& reason) {
    return reason ? write_text(*reason) : TomlValue::of_boolean(false);
}

std::string commit_name(const std::string& text) {
    const std::string name = to_lower(text);
    if ((name.size() != 40 && name.size() != 64) ||
        name.find_first_not_of("0123456789abcdef") != std::string::npos) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` is not the full name of a commit");
    }
    return name;
}

std::vector<LockedPackage> read_packages(const TomlValue& rows);
TomlValue write_packages(const std::vector<LockedPackage>& packages);

const Fields<LockedPackage>& package_fields() {
    using Package = LockedPackage;
    static const Fields<Package> fields{
        required(text("name", &Package::name, segment)),
        required(text("version", &Package::version, segment)),
        text("build", &Package::build, segment),
        count("build-number", &Package::build_number),
        required(choice("kind", &Package::kind, kind_names())),
        text("source", &Package::source, parse_source),
        text("subdir", &Package::subdir, segment),
        text("file", &Package::file, segment),
        text("url", &Package::url),
        text("commit", &Package::commit, commit_name),
        text("subdirectory", &Package::subdirectory, inner_path),
        field("sha256", &Package::sha256, text_of(Sha256::parse), write_digest),
        count("size", &Package::size),
        field("upload-time", &Package::upload_time, text_of(Timestamp::parse), write_time),
        field("yanked", &Package::yanked, text_of(any_text), write_yanked),
        choice("noarch", &Package::noarch, {"none", "generic", "python"}),
        text("python-site-packages-path", &Package::python_site_packages_path, inner_path),
        text("provides", &Package::provides, project_name),
        flag("stands-in", &Package::stands_in),
        text("requires-python", &Package::requires_python),
        texts("extras", &Package::extras),
        texts("requires", &Package::requirements),
        texts("depends", &Package::depends),
        texts("constrains", &Package::constrains),
        texts("track-features", &Package::track_features),
        choice("metadata", &Package::metadata_origin, {"files", "backend", "manifest"}),
        field("metadata-digest", &Package::metadata_digest, text_of(Sha256::parse), write_digest),
        field("build-package", &Package::build_packages, read_packages, write_packages),
    };
    return fields;
}

const Fields<MarkerOutcome>& marker_fields() {
    static const Fields<MarkerOutcome> fields{
        required(text("marker", &MarkerOutcome::marker)),
        text("extra", &MarkerOutcome::extra),
        required(flag("holds", &MarkerOutcome::holds)),
    };
    return fields;
}

template <typename Record>
std::vector<Record> read_rows(const Fields<Record>& fields, const TomlValue& rows) {
    std::vector<Record> records;
    records.reserve(rows.items.size());
    for (const TomlValue* row : rows.as_list()) {
        fields.read(records.emplace_back(), *row);
        for (const Field<Record>& known : fields.rows()) {
            if (known.required && row->find(known.key) == nullptr) {
                throw row->error("this entry has no `" + known.key + "`");
            }
        }
    }
    return records;
}

std::vector<MarkerOutcome> read_markers(const TomlValue& rows) {
    return read_rows(marker_fields(), rows);
}

TomlValue write_markers(std::vector<MarkerOutcome> markers) {
    std::sort(markers.begin(), markers.end());
    TomlValue rows = TomlValue::array();
    for (const MarkerOutcome& marker : markers) {
        rows.items.push_back(marker_fields().write(marker));
    }
    return rows;
}

const Fields<LockedTarget>& solution_fields() {
    static const Fields<LockedTarget> fields{
        text("python", &LockedTarget::python, segment),
        text("torch-backend", &LockedTarget::torch_backend, lowercase),
        text("torch-backend-reason", &LockedTarget::torch_backend_reason),
        field("markers", &LockedTarget::markers, read_markers, write_markers),
    };
    return fields;
}

bool comes_before(const LockedPackage& a, const LockedPackage& b) {
    return std::tie(a.name, a.kind) < std::tie(b.name, b.kind);
}

std::vector<LockedPackage> read_packages(const TomlValue& rows) {
    std::vector<LockedPackage> packages = read_rows(package_fields(), rows);
    const auto places = rows.as_list();
    for (std::size_t i = 0; i < packages.size(); ++i) {
        LockedPackage& package = packages[i];
        package.name = package.kind == PackageKind::conda ? to_lower(package.name)
                                                          : pypi::normalize_name(package.name);
        const bool is_file = package.kind != PackageKind::git && package.kind != PackageKind::path;
        if (package.name.empty() || (is_file && package.file.empty())) {
            throw places[i]->error("this package has no `name` or no `file`");
        }
    }
    if (!std::is_sorted(packages.begin(), packages.end(), comes_before)) {
        std::stable_sort(packages.begin(), packages.end(), comes_before);
    }
    return packages;
}

TomlValue write_packages(const std::vector<LockedPackage>& packages) {
    std::vector<std::reference_wrapper<const LockedPackage>> sorted(packages.begin(),
                                                                    packages.end());
    std::stable_sort(sorted.begin(), sorted.end(), comes_before);
    TomlValue rows = TomlValue::array();
    rows.items.reserve(sorted.size());
    for (const LockedPackage& package : sorted) {
        rows.items.push_back(package_fields().write(package));
    }
    return rows;
}

void encode_text(std::string& out, char tag, std::string_view value) {
    out += tag;
    out += std::to_string(value.size());
    out += ':';
    out += value;
}

void encode(std::string& out, const TomlValue& value, std::string_view skipped_key = {});

void encode_table(std::string& out, const TomlValue& table, std::string_view skipped_key) {
    std::vector<const TomlValue*> members;
    members.reserve(table.items.size());
    for (const TomlValue& member : table.items) {
        if (skipped_key.empty() || member.key != skipped_key) {
            members.push_back(&member);
        }
    }
    std::sort(members.begin(), members.end(), [](auto* a, auto* b) { return a->key < b->key; });
    out += '{';
    for (const TomlValue* member : members) {
        encode_text(out, 'k', member->key);
        encode(out, *member);
    }
    out += '}';
}

/// This encoding is part of the lock format; docs/lock.md states it.
void encode(std::string& out, const TomlValue& value, std::string_view skipped_key) {
    if (value.is_table()) {
        encode_table(out, value, skipped_key);
    } else if (value.is_array()) {
        out += '[';
        for (const TomlValue& item : value.items) {
            encode(out, item);
        }
        out += ']';
    } else {
        encode_text(out, value.type == TomlValue::Type::string ? 's' : 'v', value.text);
    }
}

} // namespace

std::string_view to_string(PackageKind kind) {
    return kind_names().at(static_cast<std::size_t>(kind));
}

TomlValue write_section(const LockedTarget& target) {
    TomlValue section = settings().write(target.spec);
    if (TomlValue solution = solution_fields().write(target); !solution.items.empty()) {
        section.add("solution", std::move(solution));
    }
    if (!target.packages.empty()) {
        section.add("package", write_packages(target.packages));
    }
    return section;
}

LockedTarget read_section(const TomlValue& section) {
    LockedTarget target;
    target.spec.name = section.key;
    settings().read(target.spec, section, {"solution", "package", std::string(section_end)});
    if (const TomlValue* solution = section.find("solution")) {
        solution_fields().read(target, *solution);
    }
    if (const TomlValue* packages = section.find("package")) {
        target.packages = read_packages(*packages);
    }
    return target;
}

Sha256 digest_of_values(std::string_view name, const TomlValue& section) {
    std::string encoded;
    encode_text(encoded, 'k', name);
    encode(encoded, section, section_end);
    return Sha256::of(encoded);
}

Sha256 section_digest(const LockedTarget& target) {
    return digest_of_values(target.spec.name, write_section(target));
}

} // namespace lockstep
