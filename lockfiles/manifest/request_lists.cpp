#include "lockfiles/manifest/request_lists.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/standard_lists.hpp"
#include "lockfiles/manifest/table_merging.hpp"
#include "lockfiles/spec/groups.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::string key_of(Ecosystem list) {
    return list == Ecosystem::pypi ? "pypi" : "conda";
}

TomlPath path_below(TomlPath path, const TomlPath& more) {
    append_all(path, more);
    return path;
}

TomlPath scope_path(const std::string& target) {
    return target.empty() ? TomlPath() : TomlPath{"targets", target};
}

void add_lists_of(std::vector<RequestList>& lists, const TomlValue& scope,
                  const std::string& target) {
    const auto add = [&](const TomlValue& table, const std::string& group, const TomlPath& path) {
        for (const Ecosystem kind : {Ecosystem::pypi, Ecosystem::conda}) {
            if (table.find(key_of(kind)) != nullptr) {
                lists.push_back({kind, target, group, false, path_below(path, {key_of(kind)})});
            }
        }
    };
    add(scope, "", scope_path(target));
    for (const TomlValue& group : members_in(scope.find("groups"))) {
        add(group, parse_group_name(group.key),
            path_below(scope_path(target), {"groups", group.key}));
    }
}

} // namespace

RequestListEditor::RequestListEditor(std::string_view bytes, const std::string& file)
    : file_(ManifestFile::at(file)), editor_(bytes, file) {}

TomlEditor& RequestListEditor::manifest() {
    editor_.set_root(file_.root_table);
    return editor_;
}

TomlEditor& RequestListEditor::whole_file() {
    editor_.set_root("");
    return editor_;
}

TomlEditor& RequestListEditor::editor_of(const RequestList& list) {
    return list.is_standard ? whole_file() : manifest();
}

std::vector<RequestList> RequestListEditor::lists() {
    std::vector<RequestList> found;
    if (file_.is_pyproject()) {
        for (const StandardList& list : standard_lists(whole_file().document())) {
            found.push_back({Ecosystem::pypi, "", list.name, true, list.path});
        }
    }
    const TomlValue& document = manifest().document();
    add_lists_of(found, document, "");
    for (const TomlValue& target : members_in(document.find("targets"))) {
        add_lists_of(found, target, target.key);
    }
    return found;
}

RequestList RequestListEditor::own_list(Ecosystem kind, const std::string& target,
                                        const std::string& group) {
    TomlPath path = scope_path(target);
    const TomlValue* scope = manifest().find(path);
    if (scope == nullptr) {
        throw Error(ErrorCode::usage, "there is no target `" + target + "`");
    }
    if (!group.empty()) {
        const TomlValue* table = member_named(scope->find("groups"), group);
        if (table != nullptr && !table->is_table()) {
            throw table->error(fmt::format("the group `{}` is switched off here", group), {},
                               "delete this line, or choose another group");
        }
        append_all(path, TomlPath{"groups", table != nullptr ? table->key : group});
    }
    return {kind, target, group, false, path_below(path, {key_of(kind)})};
}

std::optional<RequestList> RequestListEditor::standard_list(const std::string& group) {
    if (!file_.is_pyproject()) {
        return std::nullopt;
    }
    for (const RequestList& list : lists()) {
        if (list.is_standard && list.group == group) {
            return list;
        }
    }
    if (!group.empty()) {
        return RequestList{Ecosystem::pypi, "", group, true, {"dependency-groups", group}};
    }
    const TomlValue& document = whole_file().document();
    if (document.find("project") == nullptr || unlisted_dependencies(document) != nullptr) {
        return std::nullopt;
    }
    return RequestList{Ecosystem::pypi, "", "", true, {"project", "dependencies"}};
}

RequestList RequestListEditor::without_of(const std::string& target) {
    return {.target = target, .path = {"targets", target, "without"}};
}

std::vector<std::string> RequestListEditor::entries(const RequestList& list) {
    std::vector<std::string> texts;
    for (const TomlValue* item : list_in(editor_of(list).find(list.path))) {
        if (!item->is_table()) {
            texts.push_back(item->text);
        }
    }
    return texts;
}

const TomlValue* RequestListEditor::find(const RequestList& list, const Test& wanted) {
    for (const TomlValue* item : list_in(editor_of(list).find(list.path))) {
        if (!item->is_table() && wanted(item->text)) {
            return item;
        }
    }
    return nullptr;
}

void RequestListEditor::append(const RequestList& list, const std::string& entry) {
    TomlEditor& editor = editor_of(list);
    const TomlPath outer(list.path.begin(), list.path.end() - 1);
    if (const TomlValue* table = editor.find(outer)) {
        editor.append_item(*table, join(transformed(outer, toml_key), "."), list.path.back(),
                           entry);
    } else {
        editor.append_items(list.path, {entry});
    }
}

void RequestListEditor::replace(const RequestList& list, const std::string& entry,
                                const std::string& by) {
    const TomlValue* item = find(list, [&entry](const std::string& each) { return each == entry; });
    editor_.replace_values({{item, TomlValue::of(by)}});
}

bool RequestListEditor::remove(const RequestList& list, const Test& unwanted) {
    bool removed = false;
    for (; const TomlValue* item = find(list, unwanted); removed = true) {
        editor_.remove_item(*editor_.find(list.path), *item);
    }
    return removed;
}

} // namespace lockstep
