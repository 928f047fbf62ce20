#include "interop/import/specs/optional_lists.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/table_members.hpp"
#include "lockfiles/spec/groups.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {

OptionalLists::OptionalLists(std::string file, const TomlValue& document)
    : file_(std::move(file)), document_(document) {
    if (const TomlValue* name = member_at(document, "project.name")) {
        own_name_ = pypi::normalize_name(name->as_text());
    }
    collect(Kind::extra, "project.optional-dependencies");
    collect(Kind::extra, "tool.setuptools.dynamic.optional-dependencies");
    collect(Kind::group, "dependency-groups");
    collect(Kind::group, "tool.pdm.dev-dependencies");
    for (const char* path : {"tool.uv.dev-dependencies", "tool.rye.dev-dependencies"}) {
        if (const TomlValue* dev = member_at(document, path)) {
            lists_[{Kind::group, dev_group}].values.push_back(dev);
        }
    }
    collect_conflicts();
}

void OptionalLists::collect(Kind kind, std::string_view path) {
    if (const TomlValue* table = member_at(document_, path)) {
        for (const TomlValue& list : table->as_table()) {
            lists_[{kind, pypi::normalize_name(list.key)}].values.push_back(&list);
        }
    }
}

void OptionalLists::collect_conflicts() {
    for (const TomlValue* set : list_in(member_at(document_, "tool.uv.conflicts"))) {
        conflicts_.push_back({{}, {file_, set->begin.line}});
        for (const TomlValue* item : set->as_list()) {
            const std::string package = pypi::normalize_name(text_at(*item, "package"));
            const Kind kind = item->find("extra") != nullptr ? Kind::extra : Kind::group;
            if (package.empty() || package == own_name_) {
                conflicts_.back().members.emplace_back(
                    kind, pypi::normalize_name(text_at(*item, word_for(kind))));
            }
        }
    }
}

std::vector<std::string> OptionalLists::names(Kind kind) const {
    std::vector<std::string> found;
    for (const auto& [key, lists] : lists_) {
        if (key.first == kind) {
            found.push_back(key.second);
        }
    }
    return found;
}

const std::vector<const TomlValue*>& OptionalLists::named(Kind kind, const std::string& name,
                                                          const TomlValue& asker) const {
    if (const Lists* found = find_in(lists_, Key{kind, name})) {
        return found->values;
    }
    const std::vector<std::string> known = names(kind);
    const std::string summary = fmt::format("there is no {} `{}`", word_for(kind), name);
    const std::string hint = known.empty() ? fmt::format("the file has no {}s", word_for(kind))
                                           : fmt::format("the file has {}", list_in_words(known));
    throw &asker == &document_ ? Error(ErrorCode::usage, summary + " in `" + file_ + "`", {}, hint)
                               : asker.error(summary, {}, hint);
}

void OptionalLists::use(Kind kind, const std::string& name) {
    lists_.at({kind, name}).use = OptionalPart::Use::included;
}

void OptionalLists::choose_group(const std::string& name) {
    OptionalPart::Use& use = lists_.at({Kind::group, name}).use;
    use = use == OptionalPart::Use::none ? use : OptionalPart::Use::chosen;
}

std::vector<std::string> OptionalLists::used(Kind kind) const {
    std::vector<std::string> found = names(kind);
    std::erase_if(found, [&](const std::string& name) {
        return lists_.at({kind, name}).use == OptionalPart::Use::none;
    });
    return found;
}

std::optional<OptionalLists::Rival> OptionalLists::rival_of(Kind kind,
                                                            const std::string& name) const {
    const Key own{kind, name};
    for (const Conflict& conflict : conflicts_) {
        for (const Key& other : conflict.members) {
            const Lists* lists = find_in(lists_, other);
            if (other != own && lists != nullptr && lists->use != OptionalPart::Use::none &&
                contains(conflict.members, own)) {
                return Rival{fmt::format("the {} `{}`", word_for(other.first), other.second),
                             conflict.place};
            }
        }
    }
    return std::nullopt;
}

std::vector<OptionalPart> OptionalLists::parts() const {
    return transformed(lists_, [this](const auto& entry) {
        const bool has_rivals = std::ranges::any_of(
            conflicts_, [&](const Conflict& one) { return contains(one.members, entry.first); });
        return OptionalPart{.name = entry.first.second,
                            .kind = entry.first.first,
                            .place = {file_, entry.second.values.front()->begin.line},
                            .use = entry.second.use,
                            .obstacle = has_rivals ? uv_conflict_words : ""};
    });
}

std::vector<TomlValue> uv_default_groups(const TomlValue& document,
                                         const std::vector<std::string>& names) {
    const TomlValue* written = member_at(document, "tool.uv.default-groups");
    if (written == nullptr) {
        return contains(names, dev_group) ? std::vector{document.string_here(dev_group)}
                                          : std::vector<TomlValue>();
    }
    if (!written->is_array() && written->as_text() == "all") {
        return transformed(names, [&](const auto& name) { return written->string_here(name); });
    }
    return transformed(written->as_list(), [](const TomlValue* name) {
        return name->string_here(pypi::normalize_name(name->as_text()));
    });
}

std::vector<TomlValue> required_groups(const TomlValue& document,
                                       const std::vector<std::string>& names) {
    std::vector<std::string> required = names;
    for (const TomlValue& group : members_in(member_at(document, "tool.poetry.group"))) {
        if (flag_in(group, "optional")) {
            std::erase(required, pypi::normalize_name(group.key));
        }
    }
    return transformed(required, [&](const auto& name) { return document.string_here(name); });
}

std::vector<TomlValue> default_groups_of(const TomlValue& document,
                                         const std::vector<std::string>& names) {
    const auto has = [&](const char* path) { return member_at(document, path) != nullptr; };
    const bool takes_all =
        !has("tool.uv.default-groups") && (has("tool.poetry") || has("tool.pdm.dev-dependencies") ||
                                           has("tool.pdm.distribution") || has("tool.pdm.source"));
    return takes_all ? required_groups(document, names) : uv_default_groups(document, names);
}

} // namespace lockstep::interop
