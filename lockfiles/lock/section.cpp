#include "lockfiles/lock/section.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/spec/groups.hpp"
#include "lockfiles/spec/settings.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

using Texts = std::vector<std::string>;

std::string lowercase(const std::string& text) {
    return to_lower(text);
}

bool is_segment(std::string_view text) {
    const auto is_barred = [](char c) { return is_control(c) || c == '/' || c == '\\'; };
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

template <typename Record>
Field<Record> text(std::string key, std::string Record::* member,
                   std::string (*parse)(const std::string&) = verbatim) {
    return field(std::move(key), member, text_of(parse), write_text);
}

template <typename Record>
Field<Record> flag(std::string key, bool Record::* member) {
    return field(std::move(key), member, std::mem_fn(&TomlValue::as_boolean),
                 TomlValue::of_boolean);
}

template <typename Record>
Field<Record> texts(std::string key, Texts Record::* member) {
    return field(std::move(key), member, list_of(verbatim), write_texts);
}

template <typename Record>
Field<Record> count(std::string key, std::uint64_t Record::* member) {
    return field(std::move(key), member, std::mem_fn(&TomlValue::as_count), TomlValue::of_number);
}

/// A member that is left out when it is absent.
template <typename Record, typename Value, typename Parse, typename Show>
Field<Record> maybe(std::string key, std::optional<Value> Record::* member, Parse parse,
                    Show show) {
    const auto read = [parse](const TomlValue& value) -> std::optional<Value> {
        return value.as_text().empty() ? std::nullopt : std::optional(value.parsed(parse));
    };
    return field(std::move(key), member, read, [show](const std::optional<Value>& value) {
        return write_text(value ? std::invoke(show, *value) : "");
    });
}

template <typename Record, typename Parsed>
Field<Record> spelt(std::string key, std::vector<Spelt<Parsed>> Record::* member) {
    return field(std::move(key), member,
                 list_of([](const std::string& text) { return Spelt<Parsed>(text); }),
                 [](const auto& list) { return write_texts(texts_of(list)); });
}

Field<LockedConda> extra_depends_field() {
    const auto read_specs = list_of([](const std::string& text) { return LockedMatchSpec(text); });
    return {"extra-depends",
            [read_specs](LockedConda& build, const TomlValue& table) {
                for (const TomlValue& group : table.as_table()) {
                    build.extra_depends[group.key] = read_specs(group);
                }
            },
            [](const LockedConda& build) {
                TomlValue table;
                for (const auto& [extra, specs] : build.extra_depends) {
                    table.add(extra, write_texts(texts_of(specs)));
                }
                return table;
            }};
}

/// A key that only some kinds of package take: those for which `part_of` gives a part.
template <typename Part, typename PartOf>
Field<LockedPackage> of_kinds(PartOf part_of, const Field<Part>& inner) {
    return {
        inner.key,
        [part_of, read = inner.read](LockedPackage& package, const TomlValue& value) {
            Part* part = part_of(package);
            if (part == nullptr) {
                throw value.error(fmt::format("a package of kind `{}` has no `{}`",
                                              to_string(package.kind()), value.key));
            }
            read(*part, value);
        },
        [part_of, write = inner.write, absent = inner.write(Part{})](const LockedPackage& package) {
            const Part* part = part_of(package);
            return part != nullptr ? write(*part) : absent;
        }};
}

/// An empty reason still means that the file was yanked.
TomlValue write_yanked(const std::optional<std::string>& reason) {
    return reason ? write_text(*reason) : TomlValue::of_boolean(false);
}

std::string commit_name(const std::string& text) {
    const std::string name = to_lower(text);
    if ((name.size() != 40 && name.size() != 64) || !is_lower_hex(name)) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` is not the full name of a commit");
    }
    return name;
}

std::vector<LockedPackage> read_packages(const TomlValue& rows);
TomlValue write_packages(const std::vector<LockedPackage>& packages);

PackageKind read_kind(const TomlValue& value) {
    static const Texts names(package_kind_names.begin(), package_kind_names.end());
    return static_cast<PackageKind>(read_choice(value, names));
}

// Names and versions follow the rules of the package's kind, which read_package sets first.
Field<LockedPackage> name_field() {
    return {"name",
            [](LockedPackage& package, const TomlValue& value) {
                package.name = {package.ecosystem(), value.parsed(segment)};
            },
            [](const LockedPackage& package) { return write_text(package.name); }};
}

Field<LockedPackage> version_field() {
    return {"version",
            [](LockedPackage& package, const TomlValue& value) {
                package.version = {package.ecosystem(), value.parsed(segment)};
                if (!package.version.is_readable()) {
                    throw value.error("`" + value.text + "` is not a version");
                }
            },
            [](const LockedPackage& package) { return write_text(package.version.str()); }};
}

Field<LockedPackage> kind_field() {
    return {"kind", [](LockedPackage&, const TomlValue&) {},
            [](const LockedPackage& package) {
                return TomlValue::of(std::string(to_string(package.kind())));
            }};
}

/// In the order in which a lock writes them.
const Fields<LockedPackage>& package_fields() {
    using Package = LockedPackage;
    const auto file = [](const Field<LockedFile>& inner) {
        return of_kinds([](auto& package) { return package.file(); }, inner);
    };
    const auto conda = [](const Field<LockedConda>& inner) {
        return of_kinds([](auto& package) { return package.conda(); }, inner);
    };
    const auto built = [](const Field<SourceBuild>& inner) {
        return of_kinds([](auto& package) { return package.source_build(); }, inner);
    };
    const auto source = [](const std::string& name) { return SourceName(parse_source(name)); };
    const auto project = [](const std::string& name) {
        return PackageName::of_project(segment(name));
    };
    const auto range = [](const std::string& text) { return Spelt<pypi::SpecifierSet>(text); };
    const auto write_str = [](const auto& value) { return write_text(value.str()); };
    static const Fields<Package> fields{
        required(name_field()),
        required(version_field()),
        conda(text("build", &LockedConda::build, segment)),
        conda(count("build-number", &LockedConda::build_number)),
        required(kind_field()),
        field("source", &Package::source, text_of(source), write_str),
        conda(text("subdir", &LockedConda::subdir, segment)),
        file(text("file", &LockedFile::name, segment)),
        maybe("url", &Package::url, verbatim, verbatim),
        of_kinds([](auto& package) { return package.git(); },
                 text("commit", &LockedGit::commit, commit_name)),
        built(text("subdirectory", &SourceBuild::subdirectory, inner_path)),
        file(maybe("sha256", &LockedFile::sha256, Sha256::parse, &Sha256::hex)),
        file(count("size", &LockedFile::size)),
        file(maybe("upload-time", &LockedFile::upload_time, Timestamp::parse, &Timestamp::str)),
        file(field("yanked", &LockedFile::yanked, text_of(verbatim), write_yanked)),
        conda(text("member", &LockedConda::only_member, inner_path)),
        conda(choice("noarch", &LockedConda::noarch, {"none", "generic", "python"})),
        conda(
            text("python-site-packages-path", &LockedConda::python_site_packages_path, inner_path)),
        conda(maybe("provides", &LockedConda::provides, project, &PackageName::str)),
        conda(texts("also-provides", &LockedConda::also_provides)),
        conda(flag("stands-in", &LockedConda::stands_in)),
        field("requires-python", &Package::requires_python, text_of(range), write_str),
        texts("extras", &Package::extras),
        spelt("requires", &Package::requirements),
        conda(spelt("depends", &LockedConda::depends)),
        conda(spelt("constrains", &LockedConda::constrains)),
        conda(texts("track-features", &LockedConda::track_features)),
        conda(texts("flags", &LockedConda::flags)),
        conda(texts("conda-extras", &LockedConda::extras)),
        conda(extra_depends_field()),
        built(choice("metadata", &SourceBuild::metadata_origin, {"files", "backend", "manifest"})),
        built(text("metadata-from", &SourceBuild::metadata_from)),
        of_kinds(
            [](auto& package) { return package.folder(); },
            maybe("metadata-digest", &LockedFolder::metadata_digest, Sha256::parse, &Sha256::hex)),
        built(field("build-package", &SourceBuild::packages, read_packages, write_packages)),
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
void read_row(const Fields<Record>& fields, const TomlValue& row, Record& record) {
    fields.read(record, row);
    for (const Field<Record>& known : fields.rows()) {
        if (known.required && row.find(known.key) == nullptr) {
            throw row.error("this entry has no `" + known.key + "`");
        }
    }
}

std::vector<MarkerOutcome> read_markers(const TomlValue& rows) {
    std::vector<MarkerOutcome> markers;
    for (const TomlValue* row : rows.as_list()) {
        read_row(marker_fields(), *row, markers.emplace_back());
    }
    return markers;
}

TomlValue write_markers(std::vector<MarkerOutcome> markers) {
    std::sort(markers.begin(), markers.end());
    return TomlValue::array(transformed(
        markers, [](const MarkerOutcome& marker) { return marker_fields().write(marker); }));
}

Field<LockedTarget> time_of_span() {
    return {"exclude-newer",
            [](LockedTarget& target, const TomlValue& value) {
                target.spec.policy.exclude_newer = value.parsed(Timestamp::parse);
            },
            [](const LockedTarget& target) {
                const SolvePolicy& policy = target.spec.policy;
                const bool has_time = policy.exclude_newer && !policy.exclude_newer_span.empty();
                return write_text(has_time ? policy.exclude_newer->str() : "");
            }};
}

const Fields<LockedTarget>& solution_fields() {
    static const Fields<LockedTarget> fields{
        maybe("python", &LockedTarget::python, pypi::Version::parse, &pypi::Version::str),
        time_of_span(),
        text("torch-backend", &LockedTarget::torch_backend, lowercase),
        text("torch-backend-reason", &LockedTarget::torch_backend_reason),
        field("markers", &LockedTarget::markers, read_markers, write_markers),
    };
    return fields;
}

bool comes_before(const LockedPackage& a, const LockedPackage& b) {
    return a.name != b.name ? a.name < b.name : a.kind() < b.kind();
}

void read_package(const TomlValue& row, LockedPackage& package) {
    const TomlValue* kind = row.find("kind");
    if (kind == nullptr) {
        throw row.error("this entry has no `kind`");
    }
    package.details = LockedPackage::blank(read_kind(*kind));
    read_row(package_fields(), row, package);
    const LockedFile* file = package.file();
    if (package.name.str().empty() ||
        (file != nullptr && package.git() == nullptr && file->name.empty())) {
        throw row.error("this package has no `name` or no `file`");
    }
    if (!package.url && (package.git() != nullptr || package.folder() != nullptr)) {
        throw row.error("this package has no `url`");
    }
}

std::vector<LockedPackage> read_packages(const TomlValue& rows) {
    std::vector<LockedPackage> packages;
    packages.reserve(rows.items.size());
    for (const TomlValue* row : rows.as_list()) {
        read_package(*row, packages.emplace_back());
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
    return TomlValue::array(transformed(
        sorted, [](const LockedPackage& package) { return package_fields().write(package); }));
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

/// This encoding is part of the lock format; docs/internals/lock.md states it.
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

TomlValue write_section(const LockedTarget& target) {
    TomlValue section = settings().write(target.spec);
    if (TomlValue solution = solution_fields().write(target); !solution.items.empty()) {
        section.add("solution", std::move(solution));
    }
    if (target.libm) {
        section.add("libm", package_fields().write(*target.libm));
    }
    if (!target.packages.empty()) {
        section.add("package", write_packages(target.packages));
    }
    return section;
}

LockedTarget read_section(const TomlValue& section) {
    LockedTarget target;
    target.spec.name = section.key;
    settings().read(target.spec, section,
                    {"solution", "libm", "package", std::string(section_end)});
    fold_groups(target.spec);
    if (const TomlValue* solution = section.find("solution")) {
        solution_fields().read(target, *solution);
    }
    if (const TomlValue* libm = section.find("libm")) {
        read_package(*libm, target.libm.emplace());
        if (!target.libm->is_conda() || target.libm->conda()->only_member.empty()) {
            throw libm->error("the libm is not a `member` of a conda package");
        }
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
