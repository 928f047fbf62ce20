#include "interop/import/manifest/merging.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "base/url.hpp"
#include "interop/import/manifest/request_merging.hpp"
#include "lockfiles/manifest/checks.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/manifest/pin_edits.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/spec/build_settings.hpp"
#include "lockfiles/spec/groups.hpp"
#include "lockfiles/spec/pins.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"

#include <fmt/format.h>

namespace lockstep::interop {
namespace {

using SourceList = std::vector<std::string>;
using KeyParser = std::string (*)(const std::string&);

bool is_same_source(const std::string& a, const std::string& b) {
    const auto bare = [](const std::string& source) {
        return std::string(without_final_slashes(without_any_login(parse_source(source))));
    };
    return bare(a) == bare(b);
}

void add_sources(SourceList& list, const SourceList& more) {
    for (const std::string& source : more) {
        if (std::ranges::none_of(
                list, [&](const auto& other) { return is_same_source(source, other); })) {
            list.push_back(source);
        }
    }
}

/// `present` if it has all of `first` in that order; else `first` and then the others.
SourceList with_sources_first(const SourceList& present, const SourceList& first) {
    SourceList list;
    add_sources(list, first);
    std::size_t found = 0;
    for (const std::string& source : present) {
        if (found < list.size() && is_same_source(source, list[found])) {
            list[found++] = source;
        }
    }
    if (found == list.size()) {
        return present;
    }
    add_sources(list, present);
    return list;
}

template <typename Request>
bool has_other_requests(const std::vector<Request>& present, const std::vector<Request>& imported) {
    return std::ranges::any_of(present, [&](const Request& request) {
        return std::ranges::count(imported, request.name, &Request::name) == 0;
    });
}

/// Writes into the shared settings or one target's.
class ScopeMerger {
public:
    /// `before` is what the manifest said for this scope before the import.
    ScopeMerger(TomlEditor& editor, const TargetSpec& before, std::vector<std::string>& replaced)
        : editor_(editor), before_(before), replaced_(replaced) {}

    void merge_settings(const ImportedSettings& imported) {
        merge_python(imported.python);
        note(merge_requests(editor_, path("pypi"), imported.pypi));
        note(merge_requests(editor_, path("conda"), imported.conda));
        for (const auto& [name, group] : imported.groups) {
            merge_group(name, group);
        }
        merge_whole_values(imported, false);
        merge_choices(imported);
        set_texts("variables", imported.variables, verbatim);
        for (const auto& [name, build] : imported.builds) {
            merge_build(name, write_build_settings(build));
        }
    }

    /// The settings of which a target's value hides the shared one. With `only_own`, those that
    /// this target has.
    void merge_whole_values(const ImportedSettings& imported, bool only_own) {
        const auto prepare = [&](const std::string& key, bool has_news) {
            const bool is_own = editor_.find(path(key)) != nullptr;
            if (has_news && !is_own && !only_own) {
                copy_shared({key});
            }
            return has_news && (is_own || !only_own);
        };
        if (prepare("constraints", !imported.constraints.empty())) {
            note(merge_requests(editor_, path("constraints"), imported.constraints));
        }
        if (prepare("overrides", !imported.overrides.empty())) {
            note(merge_requests(editor_, path("overrides"), imported.overrides));
        }
        if (prepare("indexes", imported.indexes || !imported.extra_indexes.empty())) {
            merge_sources("indexes", before_.sources.indexes, imported.indexes,
                          imported.extra_indexes,
                          has_other_requests(before_.requests.pypi, imported.pypi));
        }
        if (prepare("channels", imported.channels.has_value())) {
            merge_sources("channels", before_.sources.channels, imported.channels, {},
                          has_other_requests(before_.requests.conda, imported.conda));
        }
        if (prepare("find-links", !imported.find_links.empty())) {
            merge_sources("find-links", before_.sources.find_links, std::nullopt,
                          imported.find_links, false);
        }
        if (prepare("only-binary", !imported.only_binary.empty())) {
            merge_sources("only-binary", before_.policy.only_binary, std::nullopt,
                          imported.only_binary, false);
        }
        if (prepare("sources", !imported.sources.empty())) {
            set_texts("sources", imported.sources, parse_source);
        }
        if (prepare("package-index", !imported.package_index.empty())) {
            set_texts("package-index", imported.package_index, parse_project);
        }
    }

    void merge_pins(const std::string& key, const std::map<std::string, Pin>& pins,
                    KeyParser parse_key) {
        const auto present = entries_at(path(key), parse_key);
        TomlValue members;
        for (const auto& [name, pin] : pins) {
            const auto old = present.find(name);
            if (old == present.end()) {
                members.add(name, write_pin(pin));
            } else if (!old->second->is_table() || editor_.is_inline(*old->second)) {
                members.add(old->second->key, write_pin(pin));
            } else {
                TomlValue whole;
                whole.add("version", TomlValue::of(pin.version));
                whole.add("build", TomlValue::of(pin.build));
                whole.add("hashes", TomlValue::of(pin.hashes));
                members.add(old->second->key, std::move(whole));
            }
        }
        editor_.set_members(path(key), members);
    }

private:
    TomlPath path_of(const TomlPath& keys) const {
        TomlPath whole = before_.name.empty() ? TomlPath{} : TomlPath{"targets", before_.name};
        whole.insert(whole.end(), keys.begin(), keys.end());
        return whole;
    }

    TomlPath path(const std::string& key) const { return path_of({key}); }

    void note(const std::vector<std::string>& replaced) {
        for (const std::string& words : replaced) {
            add_once(replaced_, without_secrets(words));
        }
    }

    std::map<std::string, const TomlValue*> entries_at(const TomlPath& where,
                                                       KeyParser parse_key) const {
        std::map<std::string, const TomlValue*> entries;
        for (const TomlValue& entry : members_in(editor_.find(where))) {
            entries[parse_key(entry.key)] = &entry;
        }
        return entries;
    }

    /// Sets a value under the spelling that its key has in the manifest.
    void set(TomlPath where, TomlValue value) {
        const TomlValue* old = editor_.find(where);
        if (old != nullptr && *old != value && !old->text.empty()) {
            note({fmt::format("`{0} = {1}` with `{0} = {2}`", where.back(), toml_inline(*old),
                              toml_inline(value))});
        }
        TomlValue members;
        members.add(old != nullptr ? old->key : where.back(), std::move(value));
        where.pop_back();
        editor_.set_members(where, members);
    }

    void copy_shared(const TomlPath& keys) {
        if (const TomlValue* shared = editor_.find(keys); shared != nullptr && shared->is_table()) {
            editor_.set_members(path_of(keys), TomlValue(*shared));
        } else if (shared != nullptr) {
            set(path_of(keys), *shared);
        }
    }

    void set_texts(const std::string& key, const std::map<std::string, std::string>& texts,
                   KeyParser parse_key) {
        const auto present = entries_at(path(key), parse_key);
        TomlValue members;
        for (const auto& [name, text] : texts) {
            const auto old = present.find(name);
            if (old == present.end() || old->second->text != text) {
                TomlValue value = TomlValue::of(text);
                if (key == "variables" && is_setting_name(name)) {
                    value.key = "value";
                    value = TomlValue{.items = {value}};
                }
                members.add(old == present.end() ? name : old->second->key, std::move(value));
            }
            if (old != present.end() && old->second->text != text) {
                note({fmt::format("`{}` in `[{}]` with the file's", name, key)});
            }
        }
        editor_.set_members(path(key), members);
    }

    void merge_python(const std::string& imported) {
        const TomlValue* own = editor_.find(path("python"));
        const TomlValue* written = own != nullptr ? own : editor_.find({"python"});
        const std::string present =
            written == nullptr ? before_.python : parse_python_setting(written->text);
        const std::string python = python_after_import(present, imported);
        if (parse_python_setting(python) != present) {
            set(path("python"), TomlValue::of(python));
        }
    }

    /// The settings that have one value, each written as the manifest's table of settings spells
    /// it.
    void merge_choices(const ImportedSettings& imported) {
        TargetSpec after = before_;
        after.sources.index_strategy =
            imported.index_strategy.value_or(after.sources.index_strategy);
        after.policy.prerelease = imported.prerelease.value_or(after.policy.prerelease);
        if (imported.exclude_newer) {
            TomlValue table;
            table.add("exclude-newer", TomlValue::of(*imported.exclude_newer));
            settings().read(after, table);
        }
        if (!imported.torch_backend.empty()) {
            after.policy.torch_backend = imported.torch_backend;
        }
        for (const char* key : {"index-strategy", "prerelease", "exclude-newer", "torch-backend"}) {
            for (const Field<TargetSpec>& row : settings().rows()) {
                if (row.key == key && row.write(after) != row.write(before_)) {
                    set(path(key), row.write(after));
                }
            }
        }
    }

    /// `unwritten` is what holds without the key. It gives way to `first`, unless other requests
    /// rely on it.
    void merge_sources(const std::string& key, const SourceList& unwritten,
                       const std::optional<SourceList>& first, const SourceList& last,
                       bool is_relied_on) {
        const TomlValue* written = editor_.find(path(key));
        const SourceList present = written != nullptr ? list_of(verbatim)(*written) : unwritten;
        SourceList list = present;
        if (first) {
            const bool stays = written != nullptr ? !first->empty() : is_relied_on;
            list = with_sources_first(stays ? present : SourceList{}, *first);
        }
        add_sources(list, last);
        if (list == present) {
            return;
        }
        if (written == nullptr || list.size() < present.size()) {
            set(path(key), TomlValue::of(list));
            return;
        }
        std::vector<std::pair<const TomlValue*, TomlValue>> moved;
        for (std::size_t i = 0; i < present.size(); ++i) {
            if (list[i] != present[i]) {
                moved.emplace_back(written->as_list()[i], TomlValue::of(list[i]));
            }
        }
        editor_.replace_values(std::move(moved));
        editor_.append_items(path(key), {list.begin() + std::ssize(present), list.end()});
    }

    void merge_group(const std::string& name, const Requests& group) {
        const auto own = entries_at(path("groups"), parse_group_name);
        const std::string key = own.contains(name) ? own.at(name)->key : name;
        note(merge_requests(editor_, path_of({"groups", key, "pypi"}), group.pypi));
        note(merge_requests(editor_, path_of({"groups", key, "conda"}), group.conda));
        if (!before_.groups.contains(name) && editor_.find(path_of({"groups", key})) == nullptr) {
            set(path_of({"groups", key, "pypi"}), TomlValue::array());
        }
    }

    void merge_build(const std::string& name, const TomlValue& build) {
        const auto own = entries_at(path("build"), parse_project);
        const auto shared = entries_at({"build"}, parse_project);
        const std::string key = own.contains(name)      ? own.at(name)->key
                                : shared.contains(name) ? shared.at(name)->key
                                                        : name;
        if (!own.contains(name) && !build.items.empty()) {
            copy_shared({"build", key});
        }
        for (const TomlValue& setting : build.items) {
            if (setting.is_table()) {
                editor_.set_members(path_of({"build", key, setting.key}), setting);
            } else {
                set(path_of({"build", key, setting.key}), setting);
            }
        }
    }

    TomlEditor& editor_;
    const TargetSpec& before_;
    std::vector<std::string>& replaced_;
};

/// The line number is left out, since it would go stale and then be written again.
void keep_remarks(TomlEditor& editor, const std::vector<ImportDiagnostic>& remarks) {
    const std::string text = decode_unchecked(editor.bytes());
    std::vector<std::string> comments;
    for (const ImportDiagnostic& remark : remarks) {
        const std::string file = remark.place.value_or(Place{}).file;
        std::string words = file.substr(file.rfind('/') + 1) + ": " + remark.message;
        words += remark.left_behind.empty() ? "" : "\n" + std::string(trim(remark.left_behind));
        const std::string comment =
            "# " + replace_all(printable(without_secrets(words)), "\n", "\n#     ") + "\n";
        if (remark.severity == Diagnostic::Severity::warning &&
            text.find(comment) == std::string::npos) {
            add_once(comments, comment);
        }
    }
    if (!comments.empty()) {
        editor.insert_above_tables(join(comments, ""));
    }
}

/// The requests that may end a pin: those for which the import has none of its own.
template <typename Request>
std::vector<Request> unpinned(std::vector<Request> requests, const Import& import,
                              std::map<std::string, Pin> ImportedSettings::* pins) {
    std::erase_if(requests, [&](const Request& request) {
        return import.has_settings(
            [&](const auto& own) { return (own.*pins).contains(request.name); });
    });
    return requests;
}

/// Writes `default-groups` where a target would otherwise lack one of the import's, or would get a
/// new group `dev` that the file's tool does not install.
void merge_default_groups(TomlEditor& editor, const std::string& file, const Manifest& before,
                          const Import& import) {
    const auto has_groups = [](const ImportedSettings& own) { return !own.groups.empty(); };
    if (!import.has_settings(has_groups)) {
        return;
    }
    const Manifest after = parse_manifest(editor.bytes(), file);
    const bool is_for_all =
        has_groups(import.shared) || import.targets.size() == before.targets.size();
    for (const TargetSpec& target : before.targets) {
        if (!is_for_all && !import.targets.contains(target.name)) {
            continue;
        }
        std::vector<std::string> wanted = target.default_groups;
        append_all(wanted, import.default_groups);
        wanted = sort_unique(std::move(wanted));
        const std::vector<std::string>& present = after.find(target.name)->default_groups;
        const bool has_own = editor.find({"targets", target.name, "default-groups"}) != nullptr;
        const bool is_written = has_own || editor.find({"default-groups"}) != nullptr;
        if (is_written ? std::ranges::includes(present, wanted) &&
                             contains(wanted, dev_group) == contains(present, dev_group)
                       : present == wanted) {
            continue;
        }
        const TomlPath where =
            has_own || !is_for_all ? TomlPath{"targets", target.name} : TomlPath{};
        const TomlValue* old = editor.find(where)->find("default-groups");
        TomlValue members;
        members.add(old != nullptr ? old->key : "default-groups", TomlValue::of(wanted));
        editor.set_members(where, members);
    }
}

} // namespace

MergedManifest merge_import(std::string_view bytes, const std::string& file, const Import& import) {
    const Manifest before = parse_manifest(bytes, file);
    TomlEditor editor(bytes, file, ManifestFile::at(file).root_table);
    MergedManifest merged;
    std::vector<std::pair<const TargetSpec*, const ImportedSettings*>> scopes{
        {&before.shared, &import.shared}};
    for (const TargetSpec& target : before.targets) {
        ScopeMerger(editor, target, merged.replaced).merge_whole_values(import.shared, true);
        if (const auto own = import.targets.find(target.name); own != import.targets.end()) {
            scopes.emplace_back(&target, &own->second);
        }
    }
    for (const auto& [spec, own] : scopes) {
        ScopeMerger(editor, *spec, merged.replaced).merge_settings(*own);
        const Requests asked = own->all_requests();
        release_pins(editor, spec->name,
                     unpinned(asked.pypi, import, &ImportedSettings::pypi_pins));
        release_pins(editor, spec->name,
                     unpinned(asked.conda, import, &ImportedSettings::conda_pins));
    }
    merge_default_groups(editor, file, before, import);
    keep_remarks(editor, import.remarks);
    for (const auto& [spec, own] : scopes) {
        ScopeMerger merger(editor, *spec, merged.replaced);
        merger.merge_pins("conda-pins", own->conda_pins, parse_conda_name);
        merger.merge_pins("pypi-pins", own->pypi_pins, parse_project);
    }
    merged.bytes = editor.bytes();
    return merged;
}

} // namespace lockstep::interop
