#include "interop/import/specs/uv_workspace.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/pyproject.hpp"
#include "packages/pypi/name.hpp"

#include <deque>
#include <filesystem>
#include <set>
#include <utility>

namespace lockstep::interop {
namespace {

using Folder = std::filesystem::path;

/// What the members of a workspace take from its root.
constexpr std::string_view inherited_uv_keys =
    "constraint-dependencies override-dependencies index-url extra-index-url index-strategy "
    "no-index prerelease exclude-newer";

struct LocalProject {
    Folder folder;
    std::string file; ///< `document` points at it
    TomlValue document{};

    std::string name() const {
        const TomlValue* name = member_at(document, "project.name");
        return name == nullptr ? "" : pypi::normalize_name(name->as_text());
    }
    const TomlValue* uv(const std::string& key) const {
        return member_at(document, "tool.uv." + key);
    }
};

Folder plain_folder(const Folder& path) {
    const Folder normal = path.lexically_normal();
    return normal.has_filename() ? normal : normal.parent_path();
}

const TomlValue* member_called(const TomlValue* table, const std::string& name) {
    return first_where(members_in(table), [&name](const TomlValue& member) {
        return pypi::normalize_name(member.key) == name;
    });
}

void set_member(TomlValue& table, const std::string& key, TomlValue value) {
    std::erase_if(table.items, [&key](const TomlValue& old) { return old.has_key(key); });
    table.add(key, std::move(value));
}

class UvProjects {
public:
    UvProjects(SpecReading& reading, const TomlValue& document)
        : reading_(reading),
          home_(projects_.emplace_back(LocalProject{plain_folder(reading.folder_of(reading.file)),
                                                    reading.file, document})) {}

    void read(const std::vector<std::string>& extras, const std::vector<std::string>& groups) {
        find_workspace();
        std::vector<pypi::Requirement>& requests = reading_.result.shared.pypi;
        // Without a project of its own, the root stands for all members.
        for (const auto& member : members_) {
            if (root_ == &home_ && home_.name().empty()) {
                requests.push_back({.name = member.first});
            }
        }
        indexes_ = TomlValue::array(transformed(list_in(home_.uv("index")), copy_of));
        if (root_ != nullptr && root_ != &home_) {
            append_all(indexes_.items, transformed(list_in(root_->uv("index")), copy_of));
        }
        for (const pypi::Requirement& request : std::exchange(requests, {})) {
            pending_.push_back({request, &home_, extras, groups, true});
        }
        for (; !pending_.empty(); pending_.pop_front()) {
            follow(pending_.front());
        }
        // What only a package from elsewhere needs may have an index too.
        for (const TomlValue& entry : members_in(home_.uv("sources"))) {
            const auto sources = entry.as_list();
            if (member_called(&sources_, pypi::normalize_name(entry.key)) == nullptr &&
                std::ranges::all_of(sources, [](auto* one) { return one->find("index"); })) {
                sources_.add(entry.key, entry);
            }
        }
        read_uv_settings(reading_, settings(), extras, groups);
        hold_unseen_members();
    }

private:
    /// A requirement of a local project.
    struct Need {
        pypi::Requirement request;
        const LocalProject* owner = nullptr;
        std::vector<std::string> extras; ///< the owner's
        std::vector<std::string> groups;
        bool is_request = false; ///< whether the manifest asks for it even without a source
    };

    static TomlValue copy_of(const TomlValue* value) { return *value; }

    /// Null if the folder has no pyproject.toml that holds `word`.
    const LocalProject* load(const Folder& path, std::string_view word = "") {
        const Folder folder = plain_folder(path);
        if (const auto* known =
                first_where(projects_, [&](const auto& one) { return one.folder == folder; })) {
            return known;
        }
        const auto bytes = reading_.surroundings.read(folder / "pyproject.toml");
        if (!bytes || bytes->find(word) == std::string::npos) {
            return nullptr;
        }
        const Folder shown = Folder(reading_.file).parent_path() /
                             folder.lexically_relative(home_.folder) / "pyproject.toml";
        LocalProject& project =
            projects_.emplace_back(LocalProject{folder, shown.lexically_normal().string()});
        project.document = parse_newer_toml(decode_text(*bytes, project.file), project.file);
        return &project;
    }

    std::vector<Folder> folders_matching(const Folder& start, const std::string& glob) const {
        std::vector<Folder> found{start};
        for (const std::string_view part : split(glob, '/')) {
            const bool is_glob = part.find('*') != part.npos && reading_.surroundings.list;
            for (const Folder& folder : std::exchange(found, {})) {
                for (const std::string& name : is_glob ? reading_.surroundings.list(folder)
                                                       : std::vector{std::string(part)}) {
                    if (glob_matches(part, name)) {
                        found.push_back(plain_folder(folder / name));
                    }
                }
            }
        }
        return found;
    }

    /// As in uv, the root is this project or the nearest one above it, if that lists this one.
    void find_workspace() {
        const LocalProject* root = home_.uv("workspace") != nullptr ? &home_ : nullptr;
        for (Folder above = home_.folder; root == nullptr && above.has_relative_path();) {
            above = above.parent_path();
            if (reading_.surroundings.exists(above / "pyproject.toml")) {
                root = load(above, "workspace");
                break;
            }
        }
        if (root == nullptr || root->uv("workspace") == nullptr) {
            return;
        }
        std::set<Folder> folders{root->folder};
        for (const char* key : {"workspace.members", "workspace.exclude"}) {
            for (const TomlValue* glob : list_in(root->uv(key))) {
                for (const Folder& folder : folders_matching(root->folder, glob->as_text())) {
                    if (std::string_view(key).ends_with("members")) {
                        folders.insert(folder);
                    } else if (folder != root->folder) {
                        folders.erase(folder);
                    }
                }
            }
        }
        if (!folders.contains(home_.folder)) {
            return;
        }
        root_ = root;
        for (const Folder& folder : folders) {
            if (const LocalProject* member = load(folder); member && !member->name().empty()) {
                members_[member->name()] = member;
            }
        }
    }

    /// The sources that count for a need, with their paths starting at the imported file.
    std::vector<TomlValue> sources_of(const Need& need) {
        const std::string& name = need.request.name;
        const LocalProject* owner = need.owner;
        const TomlValue* entry = member_called(owner->uv("sources"), name);
        if (entry == nullptr && members_.contains(owner->name())) {
            owner = root_;
            entry = member_called(owner->uv("sources"), name);
        }
        std::vector<TomlValue> sources = transformed(list_in(entry), copy_of);
        std::erase_if(sources, [&need](const TomlValue& source) {
            const auto is_other = [&source](const char* key, const auto& chosen) {
                const TomlValue* part = source.find(key);
                return part != nullptr && !contains(chosen, pypi::normalize_name(part->as_text()));
            };
            return is_other("extra", need.extras) || is_other("group", need.groups);
        });
        if (entry == nullptr && members_.contains(name)) {
            sources.emplace_back().add("workspace", TomlValue::of_boolean(true));
        }
        for (TomlValue& source : sources) {
            std::erase_if(source.items, [](const TomlValue& key) {
                return key.has_key("extra") || key.has_key("group");
            });
            adapt_source(source, name, *owner);
        }
        return sources;
    }

    void adapt_source(TomlValue& source, const std::string& name, const LocalProject& owner) {
        const auto set_path = [&](const Folder& folder) {
            set_member(source, "path", source.string_here(location_from(home_.folder, folder)));
        };
        const TomlValue* path = source.find("path");
        if (source.find("workspace") != nullptr && members_.contains(name)) {
            set_path(members_.at(name)->folder);
            if (source.find("editable") == nullptr) {
                source.add("editable", TomlValue::of_boolean(true));
            }
        } else if (path != nullptr && is_relative_location(path->as_text())) {
            set_path(owner.folder / path->text);
        } else if (const TomlValue* index = source.find("index")) {
            const auto is_meant = [index](const TomlValue& one) {
                return one.find("name") != nullptr && one.find("name")->text == index->as_text();
            };
            for (const TomlValue* own : list_in(owner.uv("index"))) {
                if (is_meant(*own) && std::ranges::none_of(indexes_.items, is_meant)) {
                    set_member(indexes_.items.emplace_back(*own), "explicit",
                               TomlValue::of_boolean(true));
                }
            }
        }
    }

    void follow(const Need& need) {
        const std::string& name = need.request.name;
        const std::vector<TomlValue> sources = sources_of(need);
        bool is_asked_for = need.is_request;
        for (const TomlValue& source : sources) {
            const TomlValue* path = source.find("path");
            if (source.find("workspace") != nullptr && path == nullptr) {
                reading_.leave(source.place(), name, "the workspace has no member of that name",
                               "put the member's folder in its place, and import again");
                return;
            }
            is_asked_for |= source.find("index") == nullptr;
            if (const LocalProject* local = path ? load(home_.folder / path->as_text()) : nullptr) {
                const TomlValue* package = local->uv("package");
                const bool is_virtual = package != nullptr && !package->as_boolean();
                visit(*local, need.request, is_virtual);
                if (is_virtual) {
                    return;
                }
            }
        }
        if (!sources.empty() && member_called(&sources_, name) == nullptr) {
            sources_.add(name, TomlValue::array(sources));
        }
        if (is_asked_for) {
            reading_.result.shared.pypi.push_back(need.request);
        }
    }

    /// A virtual project is not installed, so all that it needs must be asked for.
    void visit(const LocalProject& project, const pypi::Requirement& request, bool is_virtual) {
        std::vector<std::string> parts = request.extras;
        parts.emplace_back();
        for (const std::string& extra : parts) {
            const std::string key = project.file + "[" + extra;
            if (visited_.contains(key) || visits_[key]++ >= most_visits) {
                continue;
            }
            if (request.marker.empty()) {
                visited_.insert(key);
            }
            const TomlValue* list =
                extra.empty()
                    ? member_at(project.document, "project.dependencies")
                    : member_called(member_at(project.document, "project.optional-dependencies"),
                                    extra);
            has_unseen_needs_ |= list == nullptr && member_at(project.document, "project.dynamic");
            for (const TomlValue* item : list_in(list)) {
                pypi::Requirement own = item->parsed([&](const std::string& text) {
                    auto parsed = pypi::Requirement::parse(trim(text));
                    parsed.marker = pypi::Marker::both(request.marker, parsed.marker);
                    return parsed;
                });
                if (own.name == project.name()) {
                    visit(project, own, is_virtual);
                } else {
                    pending_.push_back({std::move(own), &project, request.extras, {}, is_virtual});
                }
            }
        }
    }

    TomlValue settings() const {
        const TomlValue* own = member_at(home_.document, "tool.uv");
        TomlValue table = own != nullptr ? *own : TomlValue();
        table.as_table();
        for (const std::string_view key : split_words(root_ != nullptr ? inherited_uv_keys : "")) {
            if (const TomlValue* value = root_->uv(std::string(key)); value && !table.find(key)) {
                table.items.push_back(*value);
            }
        }
        std::erase_if(table.items, [](const TomlValue& key) { return key.has_key("workspace"); });
        set_member(table, "sources", sources_);
        set_member(table, "index", indexes_);
        return table;
    }

    /// A constraint ties a name to its folder and asks for nothing, which suits the members that
    /// only a build may turn out to need.
    void hold_unseen_members() {
        for (const auto& [name, member] : members_) {
            if (has_unseen_needs_ && member_called(&sources_, name) == nullptr) {
                reading_.result.shared.constraints.push_back(
                    {.name = name,
                     .url = as_request_location(location_from(home_.folder, member->folder))});
            }
        }
    }

    /// Under ever longer markers, a cycle of projects would be followed without end.
    static constexpr unsigned most_visits = 4;

    SpecReading& reading_;
    std::deque<LocalProject> projects_;
    const LocalProject& home_;
    const LocalProject* root_ = nullptr;
    std::map<std::string, const LocalProject*> members_;
    std::deque<Need> pending_;
    std::set<std::string> visited_; ///< projects and their extras, once followed without a marker
    std::map<std::string, unsigned> visits_;
    bool has_unseen_needs_ = false;
    TomlValue sources_;
    TomlValue indexes_;
};

} // namespace

void read_uv_project(SpecReading& reading, const TomlValue& document,
                     const std::vector<std::string>& extras,
                     const std::vector<std::string>& groups) {
    UvProjects(reading, document).read(extras, groups);
}

} // namespace lockstep::interop
