#include "interop/import/manifest/request_merging.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

using Requirement = pypi::Requirement;

std::string alternatives_key(const Requirement& request) {
    return request.name + ";" + request.marker.str();
}

std::string alternatives_key(const conda::MatchSpec& request) {
    return request.name;
}

bool is_open(const Requirement& request) {
    return request.specifiers.empty() && request.url.empty();
}

bool is_open(const conda::MatchSpec& request) {
    return request.str() == request.name;
}

/// Whether `a` says all that `b` does, for two requests of one package.
bool says_all_of(const Requirement& a, const Requirement& b) {
    return std::ranges::includes(a.extras, b.extras) &&
           (is_open(b) || (a.specifiers.str() == b.specifiers.str() &&
                           without_any_login(a.url) == without_any_login(b.url)));
}

bool says_all_of(const conda::MatchSpec& a, const conda::MatchSpec& b) {
    return is_open(b) || a.str() == b.str();
}

Requirement with_extras_of(Requirement request, const Requirement& old) {
    append_all(request.extras, old.extras);
    request.extras = sort_unique(std::move(request.extras));
    return request;
}

conda::MatchSpec with_extras_of(conda::MatchSpec request, const conda::MatchSpec& /*old*/) {
    return request;
}

template <typename Request>
struct Alternatives {
    std::vector<std::pair<const TomlValue*, Request>> present;
    std::vector<Request> imported; ///< none of which says all of another

    void add(const Request& request) {
        if (std::ranges::none_of(
                imported, [&](const Request& other) { return says_all_of(other, request); })) {
            std::erase_if(imported, [&](const auto& other) { return says_all_of(request, other); });
            imported.push_back(request);
        }
    }
};

struct ListEdits {
    std::vector<std::pair<const TomlValue*, TomlValue>> replaced;
    std::vector<std::string> removed;
    std::vector<std::string> appended;
    std::vector<std::string> words;
};

template <typename Request>
void plan_alternatives(Alternatives<Request> group, ListEdits& edits) {
    auto& [stale, fresh] = group;
    const bool replaces = !std::ranges::all_of(fresh, [](const auto& one) { return is_open(one); });
    for (auto request = fresh.begin(); request != fresh.end();) {
        const auto same = std::ranges::find_if(
            stale, [&](const auto& entry) { return says_all_of(entry.second, *request); });
        if (same == stale.end()) {
            ++request;
        } else {
            request = fresh.erase(request);
            if (replaces) {
                stale.erase(same);
            }
        }
    }
    stale.resize(replaces ? stale.size() : 0);
    for (std::size_t i = 0; i < std::max(stale.size(), fresh.size()); ++i) {
        if (i >= stale.size()) {
            edits.appended.push_back(fresh[i].str());
        } else if (i < fresh.size()) {
            const std::string text = with_extras_of(fresh[i], stale[i].second).str();
            edits.replaced.emplace_back(stale[i].first, TomlValue::of(text));
            edits.words.push_back(fmt::format("`{}` with `{}`", stale[i].first->text, text));
        } else if (!is_open(stale[i].second)) {
            edits.removed.push_back(stale[i].first->text);
            edits.words.push_back(
                fmt::format("`{}` with the file's request", stale[i].first->text));
        }
    }
}

template <typename Request>
std::vector<std::string> merge_list(TomlEditor& editor, const TomlPath& path,
                                    const std::vector<Request>& requests) {
    std::map<std::string, Alternatives<Request>> groups;
    std::vector<std::string> order;
    for (const Request& request : requests) {
        const auto [group, is_new] = groups.try_emplace(alternatives_key(request));
        group->second.add(request);
        if (is_new) {
            order.push_back(group->first);
        }
    }
    for (const TomlValue* item : list_in(editor.find(path))) {
        const Request request = Request::parse(trim(item->text));
        groups[alternatives_key(request)].present.emplace_back(item, request);
    }
    ListEdits edits;
    for (const std::string& key : order) {
        plan_alternatives(std::move(groups[key]), edits);
    }
    editor.replace_values(std::move(edits.replaced));
    for (const std::string& text : edits.removed) {
        const auto items = editor.find(path)->as_list();
        editor.remove_item(*editor.find(path),
                           **std::find_if(items.rbegin(), items.rend(),
                                          [&](const auto* item) { return item->text == text; }));
    }
    editor.append_items(path, edits.appended);
    return edits.words;
}

} // namespace

std::vector<std::string> merge_requests(TomlEditor& editor, const TomlPath& path,
                                        const std::vector<pypi::Requirement>& requests) {
    // An imported name may be a guess, so the manifest's name for an address stands.
    std::map<std::string, std::string> names;
    for (const TomlValue* item : list_in(editor.find(path))) {
        const auto present = Requirement::parse(trim(item->text));
        names[present.url] = present.name;
    }
    std::vector<Requirement> named = requests;
    for (Requirement& request : named) {
        if (!request.url.empty() && names.contains(request.url)) {
            request.name = names[request.url];
        }
    }
    return merge_list(editor, path, named);
}

std::vector<std::string> merge_requests(TomlEditor& editor, const TomlPath& path,
                                        const std::vector<conda::MatchSpec>& requests) {
    return merge_list(editor, path, requests);
}

} // namespace lockstep::interop
