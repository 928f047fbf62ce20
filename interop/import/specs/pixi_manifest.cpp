#include "interop/import/specs/pixi_manifest.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/pixi_options.hpp"
#include "interop/import/specs/pixi_workspace.hpp"
#include "interop/import/specs/pyproject.hpp"
#include "interop/import/specs/requirements.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"
#include "lockfiles/spec/variable_template.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

using PixiEntries = std::vector<const TomlValue*>;

/// What an environment's features say for one platform, or for all.
struct PixiContents {
    PixiEntries conda;
    PixiEntries constraints;
    PixiEntries pypi;
    std::map<std::string, const TomlValue*> variables;
    PixiEntries tables; ///< the features and their targets that all this comes from
};

std::string pixi_entry_name(const TomlValue* entry) {
    return pypi::normalize_name(entry->key);
}

/// Within a feature, an entry of a later table replaces its namesake. Features add up.
void add_feature_entries(PixiEntries& all, const PixiEntries& tables, std::string_view keys) {
    PixiEntries own;
    for (const TomlValue* table : tables) {
        for (const std::string_view key : split_words(keys)) {
            const TomlValue* entries = table->find(key);
            for (const TomlValue& entry : entries ? entries->as_table() : members_in(nullptr)) {
                std::erase_if(own, [&](const auto* other) {
                    return to_lower(other->key) == to_lower(entry.key);
                });
                own.push_back(&entry);
            }
        }
    }
    append_all(all, own);
}

PixiContents pixi_contents(const PixiEnvironment& environment, const PixiPlatform* platform) {
    PixiContents contents;
    for (const TomlValue* feature : environment.features) {
        PixiEntries tables{feature};
        for (const TomlValue& target : members_in(feature->find("target"))) {
            if (platform != nullptr && platform->is_selected_by(target.key)) {
                tables.push_back(&target);
            }
        }
        add_feature_entries(contents.conda, tables,
                            "dependencies host-dependencies build-dependencies");
        add_feature_entries(contents.constraints, tables, "constraints");
        add_feature_entries(contents.pypi, tables, "pypi-dependencies");
        for (auto table = tables.rbegin(); table != tables.rend(); ++table) {
            for (const TomlValue& variable : members_in(member_at(**table, "activation.env"))) {
                contents.variables.emplace(variable.key, &variable);
            }
        }
        append_all(contents.tables, tables);
    }
    return contents;
}

/// Marks the parts that the scope adds to its environment, and gives their names.
std::vector<std::string> choose_pixi_parts(std::vector<OptionalPart>& parts,
                                           const ImportScope& scope, const TomlValue& document) {
    std::vector<std::string> names;
    for (const std::string& written : scope.groups) {
        const std::string name = names.emplace_back(pypi::normalize_name(written));
        if (!contains(transformed(parts, &OptionalPart::name), name)) {
            parts.push_back({.name = name, .place = {std::string(document.file)}});
        }
    }
    const auto groups = transformed(members_in(document.find("dependency-groups")),
                                    [](const auto& one) { return pypi::normalize_name(one.key); });
    for (OptionalPart& part : parts) {
        if (scope.all_groups && !scope.skips(part.name) &&
            (part.solved == OptionalPart::Solved::together || contains(groups, part.name))) {
            add_once(names, part.name);
        }
        part.use = contains(names, part.name) ? OptionalPart::Use::chosen : part.use;
    }
    return names;
}

class PixiReader {
public:
    PixiReader(SpecReading& reading, const TomlValue& document)
        : reading_(reading), document_(document),
          parts_(pixi_parts(document, reading.scope.environment)),
          environment_(pixi_environment(document, reading.scope.environment,
                                        choose_pixi_parts(parts_, reading.scope, document))) {}

    void read() {
        if (pixi_tables(document_) != &document_) {
            read_standard_tables();
        }
        const PixiContents shared = pixi_contents(environment_, nullptr);
        read_contents(shared, nullptr, [](const std::string&) { return true; });
        std::set<const PixiPlatform*> served;
        for (const TargetSpec& target : reading_.scope.targets) {
            if (const PixiPlatform* platform = platform_for(target)) {
                served.insert(platform);
                read_target(target, *platform, shared);
            }
        }
        read_pixi_options(reading_, document_, environment_);
        remark_on_platforms(served);
        reading_.result.parts = parts_;
    }

private:
    /// `[project]` belongs to the default feature.
    void read_standard_tables() {
        TomlValue document = document_;
        for (TomlValue& table : document.items) {
            if (table.has_key("project") && !environment_.has_default_feature) {
                std::erase_if(table.items, [](const TomlValue& value) {
                    return value.has_key("dependencies") || value.has_key("requires-python") ||
                           value.has_key("dynamic");
                });
            }
        }
        ImportScope scope = reading_.scope;
        append_all(scope.extras, environment_.extras);
        scope.groups = environment_.groups;
        scope.all_groups = scope.with_default_groups = false;
        SpecReading standard{reading_.file, scope, reading_.surroundings, reading_.result};
        read_pyproject_tables(standard, document);
        reading_.result = std::move(standard.result);
        standard_ = reading_.result.shared;
    }

    /// A workspace may have one subdir twice, for machines with and without CUDA.
    const PixiPlatform* platform_for(const TargetSpec& target) const {
        const auto rank = [&](const PixiPlatform& platform) {
            return std::pair(platform.name == target.name && platform.name != platform.subdir,
                             platform.facts->cuda.has_value() == target.facts.cuda.has_value());
        };
        const PixiPlatform* best = nullptr;
        for (const PixiPlatform& platform : environment_.platforms) {
            if (platform.facts && platform.facts->platform == target.facts.platform &&
                (best == nullptr || rank(platform) > rank(*best))) {
                best = &platform;
            }
        }
        return best;
    }

    /// A target's request replaces all shared ones of its name, so those are read again with it.
    void read_target(const TargetSpec& target, const PixiPlatform& platform,
                     const PixiContents& shared) {
        PixiContents own = pixi_contents(environment_, &platform);
        std::set<std::string> names;
        for (const auto list :
             {&PixiContents::conda, &PixiContents::constraints, &PixiContents::pypi}) {
            for (const TomlValue* entry : own.*list) {
                if (!contains(shared.*list, entry)) {
                    names.insert(pixi_entry_name(entry));
                }
            }
        }
        std::erase_if(own.variables,
                      [&](const auto& variable) { return contains(shared.variables, variable); });
        const auto is_own = [&](const std::string& name) { return names.contains(name); };
        read_contents(own, &target, is_own);
        ImportedSettings& into = reading_.result.targets[target.name];
        std::ranges::copy_if(standard_.pypi, std::back_inserter(into.pypi),
                             [&](const auto& request) { return is_own(request.name); });
        compare_facts(target, platform, into);
    }

    void compare_facts(const TargetSpec& target, const PixiPlatform& platform,
                       ImportedSettings& into) {
        if (!target.facts.cuda) {
            into.lacking_cuda = platform.facts->cuda;
        }
        if (into.lacking_cuda) {
            reading_.result.places.emplace("__cuda", platform.cuda_place);
        }
        for (const auto& [key, fact] : {std::pair{"glibc", &TargetFacts::glibc},
                                        {"macos", &TargetFacts::macos},
                                        {"cuda", &TargetFacts::cuda}}) {
            const std::optional<Level>& stated = (*platform.facts).*fact;
            if (target.facts.*fact && target.facts.*fact < stated) {
                reading_.note(platform.place,
                              fmt::format("the file counts on {} {}, and the target `{}` has {}",
                                          key, stated->str(), target.name,
                                          (target.facts.*fact)->str()),
                              fmt::format("if its machines have that, write `{} = \"{}\"` there",
                                          key, stated->str()));
            }
        }
    }

    void read_contents(const PixiContents& contents, const TargetSpec* target,
                       const std::function<bool(const std::string&)>& is_wanted) {
        auto& into =
            target == nullptr ? reading_.result.shared : reading_.result.targets[target->name];
        PixiEntries pythons;
        for (const PixiEntries* list : {&contents.conda, &contents.constraints}) {
            for (const TomlValue* entry : *list) {
                if (entry->has_key("python")) {
                    pythons.push_back(entry);
                } else if (is_wanted(pixi_entry_name(entry))) {
                    add_conda(into, *entry, list == &contents.constraints);
                }
            }
        }
        if (is_wanted("python")) {
            add_pythons(into, pythons);
        }
        RequirementsReader pip(reading_, target, reading_.folder_of(reading_.file));
        for (const TomlValue* entry : contents.pypi) {
            if (is_wanted(pixi_entry_name(entry))) {
                add_pypi(pip, into, *entry);
            }
        }
        pip.finish();
        for (const auto& variable : contents.variables) {
            add_variable(into, *variable.second);
        }
        for (const TomlValue* table : contents.tables) {
            if (checked_.insert(table).second) {
                leave_pixi_keys(reading_, *table);
            }
        }
    }

    /// `{ workspace = true }` takes the fields that the workspace has for the package.
    TomlValue with_inherited(const TomlValue& entry) const {
        if (!flag_in(entry, "workspace")) {
            return entry;
        }
        const TomlValue* pool = environment_.workspace != nullptr
                                    ? environment_.workspace->find("dependencies")
                                    : nullptr;
        const TomlValue* inherited = pool != nullptr ? pool->find(entry.key) : nullptr;
        if (inherited == nullptr) {
            throw entry.error("the workspace's `dependencies` have no `" + entry.key + "`");
        }
        TomlValue whole = entry;
        std::erase_if(whole.items, [](const auto& field) { return field.has_key("workspace"); });
        if (!inherited->is_table() && whole.find("version") == nullptr) {
            whole.add("version", *inherited);
        }
        for (const TomlValue& field : inherited->items) {
            if (whole.find(field.key) == nullptr) {
                whole.add(field.key, field);
            }
        }
        return whole;
    }

    /// The entry as a MatchSpec, or "" if none can say it.
    std::string match_spec_of(const TomlValue& written) {
        const TomlValue entry = with_inherited(written);
        if (!entry.is_table()) {
            return entry.key + " " + entry.as_text();
        }
        if (entry.find("path") != nullptr || entry.find("git") != nullptr) {
            leave_setting(reading_, "dependencies", entry,
                          "lockstep does not build conda packages from source",
                          "if it is a Python project, move it to `pypi-dependencies`");
            return "";
        }
        std::vector<std::string> fields;
        for (const TomlValue& field : entry.items) {
            const std::string key = replace_all(to_lower(field.key), "-", "_");
            const std::string value = join(transformed(field.as_list(), &TomlValue::as_text), ",");
            fields.push_back((key == "file_name" ? "fn" : key) + "=" +
                             (field.is_array() ? "[" + value + "]" : toml_quote(value)));
        }
        return fields.empty() ? entry.key : fmt::format("{}[{}]", entry.key, join(fields, ","));
    }

    /// A constraint is a request that applies once its package is there.
    void add_conda(ImportedSettings& into, const TomlValue& entry, bool is_constraint) {
        const std::size_t before = into.conda.size();
        if (const std::string text = match_spec_of(entry); !text.empty()) {
            add_conda_request(reading_, into, text, entry.place());
        }
        if (is_constraint && into.conda.size() > before && into.conda.back().when.empty()) {
            into.conda.back().when = into.conda.back().name;
        }
    }

    /// Several features may each limit Python, and all of them count.
    void add_pythons(ImportedSettings& into, const PixiEntries& entries) {
        std::vector<std::string> pythons;
        if (!standard_.python.empty()) {
            pythons.push_back(standard_.python);
        }
        for (const TomlValue* entry : entries) {
            ImportedSettings one;
            add_conda(one, *entry, false);
            append_all(into.conda, one.conda);
            if (!one.python.empty()) {
                pythons.push_back(one.python);
            }
        }
        if (std::erase(pythons, "*") > 0) {
            // Only a conda request can say one of them, so the others become requests too.
            for (const std::string& python : pythons) {
                into.conda.push_back(conda::MatchSpec::parse(
                    (is_digit(python.front()) ? "python=" : "python ") + python));
            }
            into.python = "*";
            return;
        }
        into.python.clear();
        for (const std::string& python : pythons) {
            const auto both = python_of_both(into.python, python);
            if (!both) {
                throw entries.front()->error(
                    fmt::format("no Python is {}", list_in_words(each_in_backticks(pythons))), {},
                    "make the features of this environment agree");
            }
            into.python = *both;
        }
    }

    void add_pypi(RequirementsReader& pip, ImportedSettings& into, const TomlValue& entry) {
        constexpr std::string_view keys =
            "version extras index git rev tag branch subdirectory path editable url env-markers";
        const std::string name = entry.string_here(entry.key).parsed(parse_project);
        for (const TomlValue& field : entry.items) {
            if (!has_key_among(field, keys) && field.text != "false") {
                leave_setting(reading_, entry.key, field, "lockstep has no such setting");
            }
        }
        const TomlValue* marker = entry.find("env-markers");
        pip.read_line(requirement_line_of(name, entry,
                                          marker != nullptr ? marker->parsed(pypi::Marker::parse)
                                                            : pypi::Marker()),
                      entry.place());
        if (const TomlValue* index = entry.find("index")) {
            into.package_index[name] = dotted_location(index->parsed(parse_source));
        } else if (&into != &reading_.result.shared &&
                   reading_.result.shared.package_index.contains(name)) {
            into.package_index.emplace(name, "pypi");
        }
    }

    void add_variable(ImportedSettings& into, const TomlValue& variable) {
        const std::string name = variable.string_here(variable.key).parsed(parse_variable_name);
        const std::string text = imported_variable_text(name, read_variable(variable));
        if (contains_any(text, {"${PIXI_", "$(", "`"})) {
            leave_setting(reading_, "activation.env", variable,
                          "its value needs pixi's own variables or a shell",
                          "write the value in full");
        } else {
            into.variables[name] = replace_all(text, "${CONDA_PREFIX}", "${PREFIX}");
        }
    }

    void remark_on_platforms(const std::set<const PixiPlatform*>& served) {
        for (const PixiPlatform& platform : environment_.platforms) {
            if (!served.contains(&platform)) {
                reading_.note(
                    platform.place, fmt::format("no target has the platform `{}`", platform.name),
                    platform.facts ? "to use it, add such a target and import again" : "");
            }
        }
        if (served.empty() && !environment_.platforms.empty()) {
            const auto names = transformed(environment_.platforms, &PixiPlatform::name);
            reading_.leave(environment_.platforms.front().place, "platforms",
                           "the environment is only for " + list_in_words(names),
                           "add such a target, or add a target's platform to this list");
        }
    }

    SpecReading& reading_;
    const TomlValue& document_;
    std::vector<OptionalPart> parts_;
    PixiEnvironment environment_;
    ImportedSettings standard_; ///< what the standard tables of a pyproject.toml give
    std::set<const TomlValue*> checked_;
};

} // namespace

void read_pixi_manifest(SpecReading& reading, std::string_view text) {
    const TomlValue document = parse_newer_toml(text, reading.file);
    PixiReader(reading, document).read();
}

} // namespace lockstep::interop
