#include "interop/import/specs/pipfile.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/specs/pyproject.hpp"
#include "interop/import/specs/requirements.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "lockfiles/spec/settings.hpp"
#include "lockfiles/spec/variable_template.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

/// The name for `--group` of a category of packages, or "" for the main one.
std::string group_of_category(const std::string& category) {
    const std::string name = pypi::normalize_name(category);
    return name == "packages" || name == "default"       ? ""
           : name == "dev-packages" || name == "develop" ? "dev"
                                                         : name;
}

/// A variable of PEP 508 may be a key of its own, as in `sys_platform = "== 'linux'"`.
bool is_marker_key(const TomlValue& field) {
    return starts_with_any(to_lower(field.key),
                           {"os_", "sys_", "platform_", "python_", "implementation_"});
}

class PipenvReader {
public:
    PipenvReader(SpecReading& reading, bool is_lock)
        : reading_(reading), is_lock_(is_lock),
          pip_(reading, nullptr, reading.folder_of(reading.file)) {}

    /// Pipenv searches the first source, and another only for the packages that name it.
    void read_sources(const TomlValue* sources, bool searches_all) {
        std::vector<std::string> searched;
        for (const TomlValue* source : list_in(sources)) {
            const std::string url = imported_variable_text("url", text_at(*source, "url"));
            if (trim(url).empty()) {
                throw source->error("this source has no `url`");
            }
            sources_[to_lower(text_at(*source, "name"))] = dotted_location(url);
            if (searched.empty() || searches_all) {
                searched.push_back(dotted_location(url));
            }
            if (source->find("verify_ssl") != nullptr && !flag_in(*source, "verify_ssl") &&
                url.starts_with("https:")) {
                reading_.note(source->place(), "lockstep checks this source's certificate too",
                              "if that fails, name the certificate in `SSL_CERT_FILE`");
            }
        }
        if (!searched.empty()) {
            shared().indexes = searched;
        }
        if (searched.size() > 1) {
            shared().index_strategy = IndexStrategy::merged;
        }
    }

    void read_python(const TomlValue* table) {
        for (const char* key : {"python_version", "python_full_version"}) {
            if (const TomlValue* python = table != nullptr ? table->find(key) : nullptr) {
                shared().python = python->parsed(parse_python_setting);
            }
        }
    }

    void read_categories(std::vector<const TomlValue*> categories) {
        const auto group_of = [](const TomlValue* one) { return group_of_category(one->key); };
        std::ranges::stable_sort(categories, {}, group_of);
        const auto wanted = transformed(reading_.scope.groups, group_of_category);
        reject_unknown_groups(wanted, transformed(categories, group_of));
        for (const TomlValue* category : categories) {
            const std::string group = group_of(category);
            const bool is_chosen = group.empty() || contains(wanted, group) ||
                                   (reading_.scope.all_groups && !reading_.scope.skips(group));
            for (const TomlValue& entry : is_chosen ? category->as_table() : members_in(nullptr)) {
                read_package(entry);
            }
            if (!group.empty() && !category->items.empty()) {
                reading_.result.parts.push_back(
                    {.name = group,
                     .place = category->place(),
                     .use = is_chosen ? OptionalPart::Use::chosen : OptionalPart::Use::none});
            }
        }
        pip_.finish();
    }

private:
    ImportedSettings& shared() const { return reading_.result.shared; }

    void reject_unknown_groups(const std::vector<std::string>& wanted,
                               std::vector<std::string> known) const {
        std::erase(known, "");
        for (const std::string& group : wanted) {
            if (!group.empty() && !contains(known, group)) {
                throw Error(ErrorCode::usage,
                            fmt::format("there is no group `{}` in `{}`", group, reading_.file), {},
                            known.empty() ? "the file has no groups"
                                          : "the file has " + list_in_words(known));
            }
        }
    }

    pypi::Marker marker_of(const TomlValue& entry) const {
        constexpr std::string_view plain_keys = "version extras index hashes editable git ref "
                                                "subdirectory path file skip_resolver";
        pypi::Marker marker;
        for (const TomlValue& field : entry.items) {
            if (field.has_key("markers") || is_marker_key(field)) {
                const std::string start = is_marker_key(field) ? to_lower(field.key) + " " : "";
                marker = field.parsed([&](const std::string& text) {
                    return pypi::Marker::both(marker, pypi::Marker::parse(start + text));
                });
            } else if (!has_key_among(field, plain_keys)) {
                leave_setting(reading_, entry.key, field, "lockstep has no such setting");
            }
        }
        return marker;
    }

    void read_package(const TomlValue& entry) {
        const std::string name = pypi::normalize_name(entry.key);
        if (!pypi::is_valid_name(entry.key)) {
            throw entry.error("`" + entry.key + "` is not the name of a Python project");
        }
        // A lock repeats a package in each category that needs it, and the main one counts.
        if (is_lock_ && !seen_.insert(name).second) {
            return;
        }
        // Where it knew no name, Pipenv wrote seven digits of the address's hash.
        const bool is_nameless =
            name.size() == 7 && is_lower_hex(name) && !address_in(entry).empty();
        std::string line = requirement_line_of(is_nameless ? "" : name, entry, marker_of(entry));
        for (const TomlValue* hash : list_in(entry.find("hashes"))) {
            line += " --hash=" + hash->parsed(parse_pip_hash);
        }
        pip_.read_line(line, entry.place());
        if (const TomlValue* index = entry.find("index"); index && address_in(entry).empty()) {
            tie_to_index(name, *index);
        }
    }

    void tie_to_index(const std::string& name, const TomlValue& index) {
        const std::string written = to_lower(index.as_text());
        const std::string* known = find_in(sources_, written);
        if (known == nullptr && !is_url(written) && written != "pypi") {
            throw index.error("there is no source `" + index.text + "`", {},
                              "declare it under `[[source]]` in the Pipfile");
        }
        const std::string source = known != nullptr ? *known : parse_source(index.text);
        if (shared().indexes.value_or(std::vector<std::string>{"pypi"}) != std::vector{source}) {
            shared().package_index[name] = source;
        }
    }

    SpecReading& reading_;
    bool is_lock_;
    RequirementsReader pip_;
    std::map<std::string, std::string> sources_;
    std::set<std::string> seen_;
};

void read_pipenv_options(SpecReading& reading, const TomlValue& table) {
    for (const TomlValue& option : table.as_table()) {
        if (option.has_key("allow_prereleases")) {
            if (option.as_boolean()) {
                reading.result.shared.prerelease = Prerelease::allow;
            }
        } else if (!option.has_key("install_search_all_sources") &&
                   !option.has_key("sort_pipfile") && !option.has_key("disable_pip_input")) {
            leave_setting(reading, "pipenv", option, "lockstep has no such setting");
        }
    }
}

} // namespace

bool is_pipfile(const TomlValue& document) {
    return document.find("project") == nullptr &&
           (document.find("packages") != nullptr || document.find("dev-packages") != nullptr ||
            document.find("source") != nullptr);
}

bool is_pipfile_lock(std::string_view text) {
    if (!contains_any(to_lower(text), {"\"_meta\"", "\"pipfile-spec\""})) {
        return false;
    }
    const std::string json = without_comment_lines(text);
    return trim(json).starts_with('{');
}

void read_pipfile(SpecReading& reading, std::string_view text) {
    const TomlValue document = TomlValue::parse(text, reading.file);
    const TomlValue* options = document.find("pipenv");
    PipenvReader reader(reading, false);
    reader.read_sources(document.find("source"),
                        options != nullptr && flag_in(*options, "install_search_all_sources"));
    reader.read_python(document.find("requires"));
    std::vector<const TomlValue*> categories;
    for (const TomlValue& table : document.items) {
        if (table.has_key("pipenv")) {
            read_pipenv_options(reading, table);
        } else if (table.has_key("scripts")) {
            reading.note(table.place(), "scripts are no part of an environment",
                         "start a command with `lockstep run`");
        } else if (!table.has_key("source") && !table.has_key("requires")) {
            categories.push_back(&table);
        }
    }
    reader.read_categories(std::move(categories));
}

void read_pipfile_lock(SpecReading& reading, std::string_view text) {
    const TomlValue document = parse_json_lines(text, reading.file);
    if (const TomlValue* spec = member_at(document, "_meta.pipfile-spec");
        spec != nullptr && spec->as_count() > 6) {
        throw spec
            ->error("this is version " + spec->text +
                        " of Pipfile.lock, and lockstep reads up to 6",
                    {}, "a newer lockstep may read it")
            .with_code(ErrorCode::unsupported);
    }
    PipenvReader reader(reading, true);
    reader.read_sources(member_at(document, "_meta.sources"), false);
    reader.read_python(member_at(document, "_meta.requires"));
    std::vector<const TomlValue*> categories;
    for (const TomlValue& table : document.items) {
        if (!table.has_key("_meta")) {
            categories.push_back(&table);
        }
    }
    reader.read_categories(std::move(categories));
}

} // namespace lockstep::interop
