#include "interop/import/specs/pyproject.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/specs/requirements.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

/// The lists of a kind by normalised name. A list may have several parts.
using NamedLists = std::map<std::string, std::vector<const TomlValue*>>;

void collect_lists(NamedLists& lists, const TomlValue* table) {
    if (table != nullptr) {
        for (const TomlValue& list : table->as_table()) {
            lists[pypi::normalize_name(list.key)].push_back(&list);
        }
    }
}

std::vector<std::string> names_of_lists(const NamedLists& lists) {
    return transformed(lists, [](const auto& entry) { return entry.first; });
}

/// PEP 621 and PEP 735.
class PyprojectReader {
public:
    PyprojectReader(SpecReading& reading, const TomlValue& document)
        : reading_(reading), document_(document),
          files_(reading, nullptr, reading.folder_of(reading.file)) {
        const TomlValue* name = member_at(document, "project.name");
        own_name_ = name == nullptr ? "" : pypi::normalize_name(name->as_text());
        collect_lists(extras_, member_at(document, "project.optional-dependencies"));
        collect_lists(extras_,
                      member_at(document, "tool.setuptools.dynamic.optional-dependencies"));
        collect_lists(groups_, document.find("dependency-groups"));
        if (const TomlValue* dev = member_at(document, "tool.uv.dev-dependencies")) {
            groups_["dev"].push_back(dev);
        }
    }

    void read() {
        const ImportScope& scope = reading_.scope;
        if (const TomlValue* python = member_at(document_, "project.requires-python")) {
            reading_.result.shared.python = python->parsed(parse_python_setting);
        }
        read_dependencies();
        for (const auto& name : scope.all_extras ? names_of_lists(extras_) : scope.extras) {
            read_extra(name, {}, document_);
        }
        for (const auto& name : scope.all_groups ? names_of_lists(groups_) : scope.groups) {
            read_group(name, document_);
        }
        files_.finish();
        if (const TomlValue* uv = member_at(document_, "tool.uv")) {
            read_uv_settings(reading_, *uv, used_extras_, used_groups_);
        }
        offer(extras_, used_extras_, "extra");
        offer(groups_, used_groups_, "group");
        leave_other_tools();
    }

private:
    Place place_of(const TomlValue& value) const { return {reading_.file, value.begin.line}; }

    void read_dependencies() {
        const TomlValue* list = member_at(document_, "project.dependencies");
        list =
            list != nullptr ? list : member_at(document_, "tool.setuptools.dynamic.dependencies");
        if (list != nullptr) {
            read_requests(*list, {});
        } else if (const TomlValue* dynamic = member_at(document_, "project.dynamic")) {
            for (const TomlValue* item : dynamic->as_list()) {
                if (item->text == "dependencies") {
                    reading_.leave(place_of(*item), "dynamic = [\"dependencies\"]",
                                   "only the package's build can tell what they are",
                                   "run `lockstep add \"" + own_name_ + " @ .\"`");
                }
            }
        }
    }

    void read_requests(const TomlValue& list, const pypi::Marker& marker) {
        if (const TomlValue* files = list.is_table() ? list.find("file") : nullptr) {
            for (const TomlValue* file : files->as_list()) {
                files_.include({.name = "--requirement", .value = file->as_text()},
                               place_of(*file));
            }
            return;
        }
        for (const TomlValue* item : list.as_list()) {
            if (const TomlValue* group = item->find("include-group")) {
                read_group(group->as_text(), *group);
            } else {
                read_request(*item, marker);
            }
        }
    }

    void read_request(const TomlValue& item, const pypi::Marker& marker) {
        std::string text = replace_all(trim(item.as_text()), "\t", " ");
        for (const char* root : {"file:///${PROJECT_ROOT}", "${PROJECT_ROOT}", "{root:uri}"}) {
            text = replace_all(text, root, ".");
        }
        const DirectRequests direct(reading_, reading_.folder_of(reading_.file));
        auto request = direct.read(text, false, place_of(item));
        if (!request) {
            return;
        }
        request->marker =
            item.parsed([&](auto&) { return pypi::Marker::both(marker, request->marker); });
        if (request->name != own_name_) {
            reading_.result.shared.pypi.push_back(std::move(*request));
            return;
        }
        for (const std::string& extra : request->extras) {
            read_extra(extra, request->marker, item);
        }
    }

    const std::vector<const TomlValue*>& named(const NamedLists& lists, const std::string& name,
                                               const std::string& kind,
                                               const TomlValue& asker) const {
        if (const auto found = lists.find(name); found != lists.end()) {
            return found->second;
        }
        const auto names = names_of_lists(lists);
        const std::string summary = fmt::format("there is no {} `{}`", kind, name);
        const std::string hint = names.empty()
                                     ? fmt::format("the file has no {}s", kind)
                                     : fmt::format("the file has {}", list_in_words(names));
        throw &asker == &document_
            ? Error(ErrorCode::usage, summary + " in `" + reading_.file + "`", {}, hint)
            : asker.error(summary, {}, hint);
    }

    void read_extra(const std::string& written, const pypi::Marker& marker,
                    const TomlValue& asker) {
        const std::string name = pypi::normalize_name(written);
        const auto& lists = named(extras_, name, "extra", asker);
        if (open_.contains("extra " + name) || !done_.insert(name + ";" + marker.str()).second) {
            return;
        }
        if (done_.size() > 1000) {
            throw asker.error("the extras refer to each other in too many ways");
        }
        add_once(used_extras_, name);
        open_.insert("extra " + name);
        for (const TomlValue* list : lists) {
            read_requests(*list, marker);
        }
        open_.erase("extra " + name);
    }

    void read_group(const std::string& written, const TomlValue& asker) {
        const std::string name = pypi::normalize_name(written);
        const auto& lists = named(groups_, name, "group", asker);
        if (open_.contains(name) || open_.size() > 100) {
            throw asker.error("group `" + name + "` includes itself", {},
                              "remove one `include-group` of the cycle");
        }
        if (contains(used_groups_, name)) {
            return;
        }
        used_groups_.push_back(name);
        open_.insert(name);
        for (const TomlValue* list : lists) {
            read_requests(*list, {});
        }
        open_.erase(name);
    }

    void offer(NamedLists lists, const std::vector<std::string>& used, const std::string& kind) {
        for (const std::string& name : used) {
            lists.erase(name);
        }
        if (!lists.empty()) {
            reading_.note(place_of(*lists.begin()->second.front()),
                          fmt::format("the file also has the {}{} {}", kind,
                                      lists.size() == 1 ? "" : "s",
                                      list_in_words(names_of_lists(lists))),
                          fmt::format("`--{0} NAME` imports one, and `--all-{0}s` all", kind));
        }
    }

    void leave_other_tools() {
        for (const std::string_view path :
             {"pdm.dev-dependencies", "pdm.source", "pixi.dependencies", "pixi.pypi-dependencies",
              "pixi.feature", "pixi.target", "hatch.envs", "conda-lock.dependencies"}) {
            const std::string tool(path.substr(0, path.find('.')));
            if (const TomlValue* value = member_at(document_, "tool." + std::string(path))) {
                leave_setting(reading_, "tool." + tool, *value, "only " + tool + " reads it",
                              tool == "pixi" ? "import pixi.lock"
                                             : "add what you need with `lockstep add`");
            }
        }
    }

    SpecReading& reading_;
    const TomlValue& document_;
    RequirementsReader files_;
    std::string own_name_;
    NamedLists extras_;
    NamedLists groups_;
    std::vector<std::string> used_extras_;
    std::vector<std::string> used_groups_;
    std::set<std::string> open_;
    std::set<std::string> done_;
};

} // namespace

void read_pyproject(SpecReading& reading, std::string_view text) {
    const TomlValue document = TomlValue::parse(text, reading.file);
    if (document.find("workspace") != nullptr ||
        member_at(document, "project.channels") != nullptr) {
        throw document.error("lockstep cannot import the manifest of pixi", {}, "import pixi.lock");
    }
    const auto keys = {"project", "dependency-groups", "tool", "build-system"};
    if (std::ranges::none_of(keys, [&](auto key) { return document.find(key); })) {
        throw document.error("this TOML file is not a pyproject.toml", {"it has no `[project]`"},
                             "lockstep reads requirements files, environment.yml, pyproject.toml "
                             "and other tools' locks");
    }
    PyprojectReader(reading, with_poetry_translated(reading, document)).read();
}

} // namespace lockstep::interop
