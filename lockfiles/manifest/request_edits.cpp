#include "lockfiles/manifest/request_edits.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/manifest/pin_edits.hpp"
#include "lockfiles/manifest/request_lists.hpp"
#include "lockfiles/manifest/standard_lists.hpp"
#include "lockfiles/manifest/table_merging.hpp"
#include "lockfiles/spec/groups.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

/// Requests with one identity are alternatives, of which a list should hold one.
std::string identity(Ecosystem list, const std::string& request) {
    if (list == Ecosystem::conda) {
        return RequestName::of(list, request).name;
    }
    const auto parsed = pypi::Requirement::parse(trim(request));
    return parsed.name + ";" + parsed.marker.str();
}

/// What replaces an entry: the request as typed, with the extras and the version of the entry
/// where it gives none of its own.
std::string merged(Ecosystem list, const std::string& entry, const std::string& typed) {
    if (pypi::is_valid_name(typed)) {
        return entry;
    }
    if (list == Ecosystem::conda) {
        return typed;
    }
    const auto old = pypi::Requirement::parse(trim(entry));
    const auto given = pypi::Requirement::parse(typed);
    auto request = given.specifiers.empty() && given.url.empty() ? old : given;
    request.extras = given.extras.empty() ? old.extras : given.extras;
    if (request.str() == given.str()) {
        return typed;
    }
    return request.str() == old.str() ? entry : request.str();
}

void check_request(Ecosystem list, const std::string& request, const ManifestFile& manifest) {
    try {
        if (RequestName::of(list, request).name == "python" && list == Ecosystem::pypi) {
            throw Error(ErrorCode::usage, "Python itself is not a package to add", {},
                        "choose it with `lockstep init --python 3.12`, or the `python` line of " +
                            manifest.name);
        }
    } catch (const Error& failure) {
        throw Error(ErrorCode::usage, without_secrets(failure.what()), failure.causes(),
                    without_secrets(failure.hint()));
    }
}

/// Whether some version meets both requests. If any does, so does one that either names, one just
/// above such a version, or the lowest.
bool share_a_version(Ecosystem list, const std::string& one, const std::string& other) {
    const auto versions_of = [list](const std::string& request) {
        return list == Ecosystem::pypi ? pypi::Requirement::parse(trim(request)).specifiers.str()
                                       : conda::MatchSpec::parse(trim(request)).version.str();
    };
    const auto admits = [list](const std::string& request, const std::string& version) {
        return list == Ecosystem::pypi ? pypi::Requirement::parse(trim(request))
                                             .specifiers.contains(pypi::Version::parse(version))
                                       : conda::MatchSpec::parse(trim(request))
                                             .version.contains(conda::Version::parse(version));
    };
    std::string named = "0 " + versions_of(one) + " " + versions_of(other);
    std::ranges::replace_if(
        named, [](char c) { return std::string_view("<>=!~,|()*").find(c) != std::string::npos; },
        ' ');
    for (std::string_view word : split_words(named)) {
        word.remove_suffix(word.ends_with('.') ? 1 : 0);
        const std::string release(word.substr(0, word.find_first_not_of("0123456789.")));
        for (const std::string& version : {std::string(word), release + ".0.0.0.1"}) {
            try {
                if (admits(one, version) && admits(other, version)) {
                    return true;
                }
            } catch (const Error&) { // NOLINT(bugprone-empty-catch): that text is no version
            }
        }
    }
    return false;
}

/// A package has one version in all groups, so such an entry would leave no solution.
void overrule_groups(RequestListEditor& editor, const RequestList& home,
                     const std::string& request) {
    for (const RequestList& list : editor.lists()) {
        if (list.group.empty() || list.kind != home.kind || list.target != home.target) {
            continue;
        }
        for (const std::string& entry : editor.entries(list)) {
            if (identity(list.kind, entry) == identity(list.kind, request) &&
                !share_a_version(list.kind, entry, request)) {
                editor.replace(list, entry, merged(list.kind, entry, request));
            }
        }
    }
}

/// pip and uv take no path in these lists, and expand no variable.
bool suits_standard_list(const std::string& request) {
    const std::string url = pypi::Requirement::parse(request).url;
    return url.empty() || (holds_url(url) && url.find("${") == std::string::npos);
}

void remove_uv_source(TomlEditor& file, const std::string& project) {
    const TomlValue* sources = file.find({"tool", "uv", "sources"});
    if (const TomlValue* source = member_named(sources, project)) {
        file.remove_member(*sources, *source);
    }
}

/// Lets other tools take an address that has come into a standard list. uv's own source for the
/// package would go before it, and Hatch builds no project with one unless it is told to.
void make_way_for_address(TomlEditor& file, const RequestList& list, const std::string& project) {
    remove_uv_source(file, project);
    const TomlValue* backend = file.find({"build-system", "build-backend"});
    if (list.path.front() == "project" && backend != nullptr &&
        backend->text == "hatchling.build") {
        TomlValue members;
        members.add("allow-direct-references", TomlValue::of_boolean(true));
        file.set_members({"tool", "hatch", "metadata"}, members);
    }
}

void reject_own_name(const TomlValue& document, const pypi::Requirement& request) {
    if (request.name == declared_project_name(document) && request.url != "." &&
        request.extras.empty()) {
        throw Error(ErrorCode::usage, fmt::format("`{}` is this project's own name", request.name),
                    {},
                    "to depend on another package of that name, change `name` under `[project]`");
    }
}

RequestList home_of(RequestListEditor& editor, const RequestList& own, const std::string& request) {
    const bool may_be_standard =
        own.kind == Ecosystem::pypi && own.target.empty() && suits_standard_list(request);
    return may_be_standard ? editor.standard_list(own.group).value_or(own) : own;
}

/// Lets the request take the place of its alternatives, in the lists that count as one with `home`.
/// False if there is none, or if it must be appended to `home` all the same.
bool replace_alternatives(RequestListEditor& editor, const RequestList& home, std::string& request,
                          bool is_second) {
    const std::string typed = request;
    bool is_placed = false;
    for (const RequestList& list : editor.lists()) {
        if (list.kind != home.kind || list.target != home.target || list.group != home.group) {
            continue;
        }
        const std::vector<std::string> entries = editor.entries(list);
        const std::string* entry = first_where(entries, [&](const std::string& other) {
            return identity(list.kind, other) == identity(list.kind, typed);
        });
        if (entry == nullptr) {
            continue;
        }
        const std::string text = merged(list.kind, *entry, typed);
        const bool can_stay =
            list.is_standard ? home.is_standard : !home.is_standard || !suits_standard_list(text);
        if (text == *entry) {
            is_placed = true;
        } else if (is_second) {
            return false;
        } else if (can_stay) {
            editor.replace(list, *entry, text);
            is_placed = true;
        } else if (!list.is_standard || entry->find('@') != std::string::npos) {
            // A plain entry of a standard list stays beside a folder, for other tools to read.
            editor.remove(list, [entry](const std::string& each) { return each == *entry; });
            request = text;
        }
    }
    return is_placed;
}

/// Which lists a removal concerns, and the package that it is for.
struct Removal {
    std::string name;
    std::optional<Ecosystem> only;
    std::string target;
    std::string group;
    conda::ProjectNames names;

    bool means(Ecosystem list, const std::string& entry) const {
        return only.value_or(list) == list && is_named(RequestName::of(list, entry), name, names);
    }
};

std::vector<RequestList> lists_asking(RequestListEditor& editor, const Removal& removal) {
    std::vector<RequestList> lists = editor.lists();
    std::erase_if(lists, [&](const RequestList& list) {
        return (!list.target.empty() && list.target != removal.target) ||
               std::ranges::none_of(editor.entries(list), [&](const std::string& entry) {
                   return removal.means(list.kind, entry);
               });
    });
    return lists;
}

/// `without` knows no groups, so it serves for one only if no other shared list has the package.
bool opt_out(RequestListEditor& editor, const TargetSpec& shared, const Removal& removal) {
    const auto is_meant = [&](const RequestName& request) {
        return removal.only.value_or(request.list) == request.list &&
               is_named(request, removal.name, removal.names);
    };
    const std::vector<RequestName> requests = request_names(shared.requests);
    const RequestName* request = first_where(requests, is_meant);
    const RequestList without = RequestListEditor::without_of(removal.target);
    if (request == nullptr || std::ranges::any_of(editor.entries(without), [&](const auto& entry) {
            return is_named(*request, entry, removal.names);
        })) {
        return false;
    }
    if (!removal.group.empty()) {
        const Requests* group = find_in(shared.groups, removal.group);
        if (group == nullptr || std::ranges::none_of(request_names(*group), is_meant)) {
            return false;
        }
        for (const RequestList& list : lists_asking(editor, removal)) {
            if (list.target.empty() && list.group != removal.group) {
                throw Error(ErrorCode::usage,
                            fmt::format("a target cannot drop `{}` from one shared list alone",
                                        removal.name),
                            {}, "leave out the group to remove it from the whole target");
            }
        }
    }
    editor.append(without, request->name);
    return true;
}

Error not_requested(RequestListEditor& editor, const Manifest& manifest, const std::string& target,
                    const Removal& removal) {
    const std::string& name = removal.name;
    std::string asker = target.empty() ? "the manifest" : "target `" + target + "`";
    if (!removal.group.empty()) {
        asker =
            fmt::format("the group `{}`{}", removal.group, target.empty() ? "" : " of " + asker);
    }
    std::vector<std::string> known;
    for (const TargetSpec& spec : manifest.targets) {
        for (const RequestName& request : request_names(spec.requests)) {
            if (request.name != name && (target.empty() || target == spec.name)) {
                known.push_back(request.name);
            }
        }
    }
    std::string hint = "if another package needs it, `lockstep why " + name + "` shows which";
    if (const auto others = lists_asking(editor, removal);
        !removal.group.empty() && !others.empty()) {
        hint =
            fmt::format("{}, so run `lockstep remove {}`",
                        others[0].group.empty() ? "it is in no group"
                                                : "it is in the group `" + others[0].group + "`",
                        others[0].group.empty() ? name : "--group " + others[0].group + " " + name);
    } else if (const auto close = nearest(name, known)) {
        hint = "did you mean `" + *close + "`?";
    }
    return {ErrorCode::not_found, fmt::format("{} does not ask for `{}`", asker, name), {}, hint};
}

/// `editable` belongs to the request. Other build settings stay, since a dependency may need them.
void end_editable(TomlEditor& editor, const std::string& name) {
    const TomlValue* builds = editor.find({"build"});
    for (const TomlValue& build : members_in(builds)) {
        const TomlValue* editable = build.is_table() ? build.find("editable") : nullptr;
        if (editable != nullptr && pypi::normalize_name(build.key) == pypi::normalize_name(name)) {
            build.items.size() == 1 ? editor.remove_member(*builds, build)
                                    : editor.remove_member(build, *editable);
            return;
        }
    }
}

/// Whether anything was removed. `removal.target` is a target of the manifest, whose lists are
/// edited, and with `everywhere` so are the shared ones.
bool remove_from_lists(RequestListEditor& editor, const Removal& removal, bool everywhere) {
    bool removed = false;
    for (const RequestList& list : lists_asking(editor, removal)) {
        if ((everywhere || !list.target.empty()) &&
            (removal.group.empty() || list.group == removal.group)) {
            removed |= editor.remove(
                list, [&](const std::string& entry) { return removal.means(list.kind, entry); });
        }
    }
    return removed;
}

/// The project itself is asked for by `[build-system]`, and by no list.
void reject_removal_of_project(RequestListEditor& editor, const std::string& name) {
    const TomlValue& document = editor.whole_file().document();
    const TomlValue* choice = member_at(document, "tool.uv.package");
    if ((choice != nullptr ? choice->as_boolean() : document.find("build-system") != nullptr) &&
        pypi::normalize_name(name) == declared_project_name(document)) {
        throw Error(ErrorCode::usage, fmt::format("`{}` is the project itself", name),
                    {"a project with a `[build-system]` is installed editable"},
                    "to leave it uninstalled, write `package = false` below `[tool.uv]`");
    }
}

/// An entry of `without` that names no shared request would be an error.
void prune_without(RequestListEditor& editor, const Manifest& manifest) {
    std::vector<RequestName> shared;
    if (manifest.shared.manifest.is_pyproject()) {
        shared.push_back({Ecosystem::pypi, declared_project_name(editor.whole_file().document())});
    }
    for (const RequestList& list : editor.lists()) {
        for (const std::string& entry : editor.entries(list)) {
            if (list.target.empty()) {
                shared.push_back(RequestName::of(list.kind, entry));
            }
        }
    }
    for (const TargetSpec& spec : manifest.targets) {
        const conda::ProjectNames mapping(spec.sources.conda_names);
        editor.remove(RequestListEditor::without_of(spec.name), [&](const std::string& entry) {
            return std::ranges::none_of(shared, [&](const RequestName& request) {
                return is_named(request, entry, mapping);
            });
        });
    }
}

} // namespace

std::string add_requests(std::string_view bytes, const std::string& file, const std::string& target,
                         Ecosystem list, const std::vector<std::string>& requests,
                         const std::string& group) {
    const ManifestFile kind = parse_manifest(bytes, file).shared.manifest;
    RequestListEditor editor(bytes, file);
    const RequestList own = editor.own_list(list, target, group);
    std::set<std::string> added;
    for (const std::string& typed : requests) {
        const std::string request(trim(typed));
        check_request(list, request, kind);
        if (list == Ecosystem::pypi && kind.is_pyproject()) {
            reject_own_name(editor.whole_file().document(), pypi::Requirement::parse(request));
        }
        const RequestList home = home_of(editor, own, request);
        // Two requests of one command, such as `a>=1` and `a<2`, both count.
        const bool is_second = !added.insert(identity(list, request)).second;
        if (std::string entry = request; !replace_alternatives(editor, home, entry, is_second)) {
            editor.append(home, entry);
        }
        if (group.empty()) {
            overrule_groups(editor, home, request);
        }
        if (list == Ecosystem::conda) {
            release_pins(editor.manifest(), target, std::vector{conda::MatchSpec::parse(request)});
            continue;
        }
        const auto parsed = pypi::Requirement::parse(request);
        if (parsed.marker.empty()) {
            release_pins(editor.manifest(), target, std::vector{parsed});
        }
        if (home.is_standard && !parsed.url.empty()) {
            make_way_for_address(editor.whole_file(), home, parsed.name);
        }
    }
    return editor.bytes();
}

std::string remove_requests(std::string_view bytes, const std::string& file,
                            const std::string& target, std::optional<Ecosystem> only,
                            const std::vector<std::string>& names, const std::string& group) {
    const Manifest manifest = parse_manifest(bytes, file);
    const bool is_pyproject = manifest.shared.manifest.is_pyproject();
    if (!group.empty() && !manifest.targets.front().groups.contains(group)) {
        throw unknown_group(manifest.targets.front(), group);
    }
    RequestListEditor editor(bytes, file);
    for (const std::string& typed : names) {
        const std::string name(trim(typed.substr(0, typed.find_first_of("[<>=!~;@"))));
        if (is_pyproject && target.empty() && group.empty()) {
            reject_removal_of_project(editor, name);
        }
        std::vector<Removal> removals;
        bool removed = false;
        for (const TargetSpec& spec : manifest.targets) {
            if (target.empty() || target == spec.name) {
                removals.push_back(
                    {name, only, spec.name, group, conda::ProjectNames(spec.sources.conda_names)});
                removed |= remove_from_lists(editor, removals.back(), target.empty());
                removed |= !target.empty() && opt_out(editor, manifest.shared, removals.back());
            }
        }
        if (!removed) {
            throw removals.empty() ? Error(ErrorCode::usage, "there is no target `" + target + "`")
                                   : not_requested(editor, manifest, target, removals.front());
        }
        if (!group.empty() && std::ranges::any_of(removals, [&](const Removal& removal) {
                return !lists_asking(editor, removal).empty();
            })) {
            continue;
        }
        remove_pins(editor.manifest(), target, only, name);
        if (target.empty() && only != Ecosystem::conda) {
            end_editable(editor.manifest(), name);
            remove_uv_source(editor.whole_file(), pypi::normalize_name(name));
        }
    }
    prune_without(editor, manifest);
    return editor.bytes();
}

} // namespace lockstep
