#include "lockfiles/manifest/uv_table.hpp"

#include "base/document/fields.hpp"
#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "lockfiles/manifest/standard_lists.hpp"
#include "lockfiles/manifest/table_merging.hpp"
#include "lockfiles/spec/groups.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"
#include "platforms/torch_choice.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

bool says_true(const TomlValue& table, std::string_view key) {
    const TomlValue* flag = table.find(key);
    return flag != nullptr && flag->as_boolean();
}

std::vector<TomlValue> items_of(const TomlValue* list) {
    return transformed(list_in(list), [](const TomlValue* item) { return *item; });
}

TomlValue located_path(const TomlValue& location) {
    return location.string_here(dotted_path(location.as_text()));
}

/// uv asks its indexes in order, and the default one last.
void add_uv_indexes(TomlValue& manifest, const TomlValue& uv) {
    TomlValue order = empty_at(uv, TomlValue::Type::array);
    std::optional<TomlValue> last;
    bool has_default = false;
    for (const TomlValue* index : list_in(uv.find("index"))) {
        if (index->find("url") == nullptr) {
            throw index->error("this index has no `url`");
        }
        TomlValue source = located_path(*index->find("url"));
        const TomlValue* format = index->find("format");
        if (format != nullptr && format->text == "flat") {
            if (!says_true(*index, "explicit")) {
                join_list(manifest, "find-links", {source});
            }
            continue;
        }
        if (const TomlValue* name = index->find("name")) {
            set_default(table_named(manifest, "sources", *index), name->parsed(parse_source),
                        source);
            source = name->string_here(name->text);
        }
        const bool is_default = says_true(*index, "default");
        if (!says_true(*index, "explicit") && !is_default) {
            order.items.push_back(source);
        } else if (!says_true(*index, "explicit") && !has_default) {
            last = source;
        }
        has_default |= is_default;
    }
    for (const TomlValue* url : list_in(uv.find("extra-index-url"))) {
        order.items.push_back(located_path(*url));
    }
    if (!has_default) {
        const TomlValue* url = uv.find("index-url");
        last = url != nullptr ? located_path(*url) : uv.string_here("pypi");
    }
    if (last) {
        order.items.push_back(*last);
    }
    if (says_true(uv, "no-index")) {
        order.items.clear();
    }
    set_default(manifest, "indexes", std::move(order));
}

/// uv's `"all"` does not take in the extras.
TomlValue uv_default_groups(const TomlValue& value, const TomlValue& document) {
    if (value.is_array() || value.text != "all") {
        return value;
    }
    TomlValue names = empty_at(value, TomlValue::Type::array);
    for (const StandardList& list : standard_lists(document)) {
        if (list.kind == StandardList::Kind::group) {
            names.items.push_back(value.string_here(list.name));
        }
    }
    return names;
}

/// Whether the setting has a counterpart.
bool add_uv_setting(TomlValue& manifest, const TomlValue& value, const TomlValue& document) {
    if (value.has_key("constraint-dependencies")) {
        join_list(manifest, "constraints", items_of(&value));
    } else if (value.has_key("override-dependencies")) {
        join_list(manifest, "overrides", items_of(&value));
    } else if (value.has_key("find-links")) {
        join_list(manifest, "find-links", transformed(items_of(&value), located_path));
    } else if (value.has_key("no-build-package")) {
        join_list(manifest, "only-binary", items_of(&value));
    } else if (value.has_key("no-build") && value.as_boolean()) {
        join_list(manifest, "only-binary", {value.string_here("*")});
    } else if (value.has_key("no-binary-package")) {
        for (const TomlValue* name : value.as_list()) {
            set_build_default(manifest, name->parsed(parse_project), "from-source", *name);
        }
    } else if (value.has_key("default-groups")) {
        set_default(manifest, value.key, uv_default_groups(value, document));
    } else if (value.has_key("prerelease") || value.has_key("exclude-newer") ||
               value.has_key("torch-backend")) {
        set_default(manifest, value.key, value);
    } else if (value.has_key("index-strategy") && value.text != "unsafe-first-match") {
        const bool is_first = read_choice(value, {"first-index", "unsafe-best-match"}) == 0;
        set_default(manifest, value.key, value.string_here(is_first ? "first" : "merged"));
    } else {
        return false;
    }
    return true;
}

/// `is_settled_uv_key`, and the further keys that a manifest can do without.
bool needs_no_counterpart(const TomlValue& value, const TomlValue& document) {
    const std::string key = replace_all(to_lower(value.key), "_", "-");
    // The root of a workspace that is no project itself stands for all its members.
    return is_settled_uv_key(value) || any_glob_matches("no-sources *-proxy audit", key) ||
           (value.is_table() && value.items.empty()) ||
           (key == "workspace" && document.find("project") != nullptr);
}

Error unfollowed_setting(const TomlValue& value, const std::vector<const TomlValue*>& unfollowed,
                         const TomlValue& document) {
    const ManifestFile file = ManifestFile::pyproject();
    std::vector<std::string> keys = transformed(
        list_in(member_at(document, file.root_table + "." + ignore_uv_key)), &TomlValue::as_text);
    const auto names = transformed(unfollowed, [](const TomlValue* each) { return each->key; });
    append_all(keys, names);
    const bool is_of_builds = std::ranges::any_of(names, [](const std::string& name) {
        return any_glob_matches("*build* config-settings* dependency-metadata no-binary", name);
    });
    return value.error(fmt::format("lockstep cannot follow {} of `[tool.uv]`",
                                   list_in_words(each_in_backticks(names))),
                       {"without that, it might install other packages than uv does"},
                       fmt::format("{}to go on without it, put this line {}:\n{} = {}",
                                   is_of_builds ? fmt::format("`{}` says how a package is built; ",
                                                              file.heading("build.NAME"))
                                                : "",
                                   file.top(), ignore_uv_key, toml_inline(TomlValue::of(keys))));
}

} // namespace

UvTable::UvTable(const TomlValue& document)
    : document_(document), table_(empty_at(document, TomlValue::Type::table)) {
    if (const TomlValue* table = member_at(document, "tool.uv")) {
        table->as_table();
        table_ = *table;
    }
    const std::string ignored = ManifestFile::pyproject().root_table + "." + ignore_uv_key;
    for (const TomlValue* key : list_in(member_at(document, ignored))) {
        const std::string& name = key->as_text();
        std::erase_if(table_.items, [&name](const TomlValue& each) { return each.has_key(name); });
    }
}

void UvTable::add_settings(TomlValue& manifest) const {
    add_uv_indexes(manifest, table_);
    std::vector<const TomlValue*> unfollowed;
    for (const TomlValue& value : table_.items) {
        const bool is_overruled =
            value.has_key("index-strategy") && manifest.find(value.key) != nullptr;
        if (!is_overruled && !add_uv_setting(manifest, value, document_) &&
            !needs_no_counterpart(value, document_)) {
            unfollowed.push_back(&value);
        }
    }
    if (!unfollowed.empty()) {
        throw unfollowed_setting(*unfollowed.front(), unfollowed, document_);
    }
}

std::vector<std::vector<std::string>> UvTable::conflicting_sets() const {
    std::vector<std::vector<std::string>> sets;
    for (const TomlValue* set : list_in(find("conflicts"))) {
        std::vector<std::string>& names = sets.emplace_back();
        for (const TomlValue* item : set->as_list()) {
            const TomlValue* package = item->find("package");
            const TomlValue* name = item->find(item->find("extra") != nullptr ? "extra" : "group");
            if (name != nullptr && (package == nullptr || package->parsed(parse_project) ==
                                                              declared_project_name(document_))) {
                add_once(names, name->parsed(parse_group_name));
            }
        }
    }
    return sets;
}

void UvTable::check_conflicts(const TargetSpec& spec) const {
    for (std::vector<std::string>& names : conflicting_sets()) {
        std::erase_if(names, [&spec](const std::string& name) {
            const Requests* group = find_in(spec.groups, name);
            return group == nullptr || group->pypi.empty();
        });
        if (names.size() > 1) {
            throw find("conflicts")
                ->error(fmt::format("target `{}` has both `{}` and `{}`, which conflict", spec.name,
                                    names[0], names[1]),
                        {"a target is solved with all its groups, so such sets need a target each"},
                        group_off_hint(spec, names[1]));
        }
    }
}

std::vector<std::string> UvTable::rival_groups(const TargetFacts& facts) const {
    const auto suits = [&facts](const std::string& name) {
        return facts.rocm ? contains_any(name, {"rocm", "amd"})
               : has_gpu(facts)
                   ? starts_with_any(name, {"cu", "gpu"}) || contains_any(name, {"-cu", "-gpu"})
                   : contains_any(name, {"cpu"});
    };
    std::vector<std::string> rivals;
    for (std::vector<std::string>& names : conflicting_sets()) {
        std::erase_if(names, [&rivals](const std::string& name) { return contains(rivals, name); });
        std::ranges::stable_partition(names, suits);
        rivals.insert(rivals.end(), names.begin() + (names.empty() ? 0 : 1), names.end());
    }
    return rivals;
}

std::string dotted_path(const std::string& location) {
    return location.empty() || is_url(location) || location.find_first_of("./~$") == 0
               ? location
               : "./" + location;
}

std::string group_off_hint(const TargetSpec& spec, const std::string& group) {
    return fmt::format("to do without `{}` in this target, put this line below `{}`:\n"
                       "groups.{} = false",
                       group, spec.manifest.heading("targets." + toml_key(spec.name)), group);
}

bool is_settled_uv_key(const TomlValue& value) {
    constexpr std::string_view globs =
        "index index-url extra-index-url no-index sources package managed dev-dependencies "
        "dependency-groups conflicts required-version build-backend cache-* "
        "no-cache link-mode environments required-environments compile-bytecode native-tls "
        "system-certs python-preference python-downloads* *-install-mirror concurrent-* "
        "keyring-provider allow-insecure-host preview* publish-url trusted-publishing check-url "
        "add-bounds reinstall* upgrade* offline fork-strategy pip";
    const std::string key = replace_all(to_lower(value.key), "_", "-");
    return any_glob_matches(globs, key) || value.text == "false" ||
           (value.is_array() && value.items.empty()) ||
           (key == "resolution" && value.text == "highest");
}

} // namespace lockstep
