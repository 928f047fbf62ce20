// Follows PEP 621 and PEP 735.
#include "lockfiles/manifest/standard_lists.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/table_merging.hpp"
#include "lockfiles/spec/groups.hpp"
#include "lockfiles/spec/setting_values.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

using ListKind = StandardList::Kind;

const TomlValue* value_at(const TomlValue& document, const TomlPath& path) {
    const TomlValue* value = &document;
    for (auto key = path.begin(); key != path.end() && value != nullptr; ++key) {
        value = value->find(*key);
    }
    return value;
}

void add_named_lists(std::vector<StandardList>& lists, const TomlValue& document, ListKind kind,
                     const TomlPath& path) {
    const TomlValue* table = value_at(document, path);
    if (table == nullptr) {
        return;
    }
    std::set<std::string> seen;
    for (const TomlValue& list : table->as_table()) {
        const std::string name = list.string_here(list.key).parsed(parse_group_name);
        if (!seen.insert(name).second) {
            throw list.error(fmt::format("`{}` is in `{}` twice", name, table->key),
                             {"letter case, `-`, `_` and `.` do not tell names apart"},
                             "join the two lists");
        }
        lists.push_back({kind, name, path});
        lists.back().path.push_back(list.key);
    }
}

/// Hatch and PDM have their own words for the project's folder.
pypi::Requirement parse_standard_request(const std::string& written) {
    std::string text(trim(written));
    for (const char* root : {"file:///${PROJECT_ROOT}", "{root:uri}"}) {
        text = replace_all(text, root, ".");
    }
    return pypi::Requirement::parse(text);
}

/// Gathers the requests of one list.
class ListFlattener {
public:
    ListFlattener(const TomlValue& document, const std::vector<StandardList>& lists,
                  const RequestsFor& requests_for, std::vector<TomlValue>& found)
        : document_(document), lists_(lists), requests_for_(requests_for),
          own_name_(declared_project_name(document)), found_(found) {}

    void gather(const StandardList& list, const pypi::Marker& marker) {
        const TomlValue& entries = *value_at(document_, list.path);
        if (!entries.is_array()) {
            throw entries.error(fmt::format("`{}` must be a list", entries.key), {},
                                fmt::format(R"(write `{} = ["numpy>=2", "scipy"]`)", entries.key));
        }
        // Extras may name each other in a ring, which adds nothing.
        if (contains(open_, &list) || !done_.emplace(&list, marker.str()).second) {
            return;
        }
        if (open_.size() > deepest || done_.size() > most_visits) {
            throw entries.error("the groups and extras refer to each other in too many ways");
        }
        open_.push_back(&list);
        for (const TomlValue& entry : entries.items) {
            if (entry.is_table() && list.kind == ListKind::group) {
                include_group(entry);
            } else {
                add_entry(entry, list, marker);
            }
        }
        open_.pop_back();
    }

private:
    static constexpr std::size_t deepest = 100;
    static constexpr std::size_t most_visits = 1000;

    void include_group(const TomlValue& entry) {
        const TomlValue* name = entry.find("include-group");
        if (name == nullptr || entry.items.size() != 1) {
            throw entry.error("this entry is neither a requirement nor an included group", {},
                              R"(write one as "pytest>=8" or `{ include-group = "test" }`)");
        }
        for (const StandardList* list :
             named(ListKind::group, name->parsed(parse_group_name), entry)) {
            if (const auto first = std::ranges::find(open_, list); first != open_.end()) {
                const auto ring = transformed(std::vector(first, open_.end()),
                                              [](const StandardList* each) { return each->name; });
                throw entry.error(
                    fmt::format("the group `{}` includes itself", list->name),
                    {fmt::format("`{}` includes `{}`", join(ring, "` includes `"), list->name)},
                    "remove one `include-group` of this cycle");
            }
            gather(*list, {});
        }
    }

    void add_entry(const TomlValue& entry, const StandardList& list, const pypi::Marker& marker) {
        const auto narrowed = [&](const pypi::Marker& own) {
            return entry.parsed(
                [&](const std::string&) { return pypi::Marker::both(marker, own); });
        };
        const pypi::Requirement written = entry.parsed(parse_standard_request);
        if (written.name == own_name_ && !is_dynamic_field(document_, "optional-dependencies")) {
            for (const std::string& extra : written.extras) {
                gather(*named(ListKind::extra, extra, entry).front(), narrowed(written.marker));
            }
            return;
        }
        for (pypi::Requirement& request : requests_for_(written, list)) {
            request.marker = narrowed(request.marker);
            found_.push_back(entry.string_here(request.str()));
        }
    }

    /// Never empty. uv's `dev-dependencies` are a second part of the group `dev`.
    std::vector<const StandardList*> named(ListKind kind, const std::string& name,
                                           const TomlValue& asker) const {
        std::vector<const StandardList*> found;
        std::vector<std::string> others;
        for (const StandardList& list : lists_) {
            if (list.kind == kind && list.name == name) {
                found.push_back(&list);
            } else if (list.kind == kind) {
                others.push_back(list.name);
            }
        }
        if (found.empty()) {
            const auto close = nearest(name, others);
            const bool is_group = kind == ListKind::group;
            throw asker.error(
                fmt::format("there is no {} `{}`", is_group ? "dependency group" : "extra", name),
                {},
                close ? "did you mean `" + *close + "`?"
                      : fmt::format("list it under `[{}]`, or remove this entry",
                                    is_group ? "dependency-groups"
                                             : "project.optional-dependencies"));
        }
        return found;
    }

    const TomlValue& document_;
    const std::vector<StandardList>& lists_;
    const RequestsFor& requests_for_;
    std::string own_name_;
    std::vector<TomlValue>& found_;
    std::vector<const StandardList*> open_;
    std::set<std::pair<const StandardList*, std::string>> done_; ///< each under a marker
};

} // namespace

std::vector<StandardList> standard_lists(const TomlValue& document) {
    std::vector<StandardList> lists;
    if (member_at(document, "project.dependencies") != nullptr) {
        lists.push_back({ListKind::dependencies, "", {"project", "dependencies"}});
    }
    add_named_lists(lists, document, ListKind::group, {"dependency-groups"});
    if (member_at(document, "tool.uv.dev-dependencies") != nullptr) {
        lists.push_back({ListKind::group, dev_group, {"tool", "uv", "dev-dependencies"}});
    }
    add_named_lists(lists, document, ListKind::extra, {"project", "optional-dependencies"});
    return lists;
}

std::string declared_project_name(const TomlValue& document) {
    const TomlValue* name = member_at(document, "project.name");
    name = name != nullptr ? name : member_at(document, "tool.poetry.name");
    return name != nullptr ? name->parsed(parse_project) : "";
}

bool is_dynamic_field(const TomlValue& document, std::string_view field) {
    return std::ranges::any_of(list_in(member_at(document, "project.dynamic")),
                               [field](const TomlValue* item) { return item->text == field; });
}

const TomlValue* unlisted_dependencies(const TomlValue& document) {
    if (is_dynamic_field(document, "dependencies")) {
        return member_at(document, "project.dynamic");
    }
    return member_at(document, "project.dependencies") == nullptr
               ? member_at(document, "tool.poetry.dependencies")
               : nullptr;
}

std::map<std::string, TomlValue> flattened_lists(const TomlValue& document,
                                                 const RequestsFor& requests_for) {
    const std::vector<StandardList> lists = standard_lists(document);
    std::map<std::string, TomlValue> flat;
    for (const StandardList& list : lists) {
        const TomlValue none = empty_at(*value_at(document, list.path), TomlValue::Type::array);
        TomlValue& requests = flat.try_emplace(list.name, none).first->second;
        ListFlattener(document, lists, requests_for, requests.items).gather(list, {});
    }
    return flat;
}

} // namespace lockstep
