#include "interop/import/specs/pyproject.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/optional_lists.hpp"
#include "interop/import/specs/other_tools.hpp"
#include "interop/import/specs/own_package.hpp"
#include "interop/import/specs/requirements.hpp"
#include "interop/import/specs/uv_workspace.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <utility>

namespace lockstep::interop {
namespace {

using ListKind = OptionalPart::Kind;

/// PEP 621 and PEP 735.
class PyprojectReader {
public:
    PyprojectReader(SpecReading& reading, const TomlValue& document)
        : reading_(reading), document_(document),
          files_(reading, nullptr, reading.folder_of(reading.file)),
          lists_(reading.file, document) {}

    void read() {
        const ImportScope& scope = reading_.scope;
        if (const TomlValue* python = member_at(document_, "project.requires-python")) {
            reading_.result.shared.python = python->parsed(parse_python_setting);
        }
        std::vector<std::string> extras =
            scope.all_extras ? lists_.names(ListKind::extra) : scope.extras;
        read_dependencies(extras);
        for (const auto& name : extras) {
            read_extra(name, {}, document_);
        }
        read_chosen_groups();
        read_pdm_sources(reading_, document_);
        files_.finish();
        const std::vector<std::string> used_extras = lists_.used(ListKind::extra);
        reading_.extras = {used_extras.begin(), used_extras.end()};
        settle_conditional_requests();
        read_uv_project(reading_, document_, used_extras, lists_.used(ListKind::group));
        add_project_itself(reading_, document_, lists_.own_name());
        leave_other_tools(reading_, document_);
        reading_.result.parts = lists_.parts();
    }

private:
    Place place_of(const TomlValue& value) const { return {reading_.file, value.begin.line}; }

    /// What leaves the dependencies to the package's build, or null.
    const TomlValue* dynamic_dependencies() const {
        for (const TomlValue* item : list_in(member_at(document_, "project.dynamic"))) {
            if (item->text == "dependencies") {
                return item;
            }
        }
        const auto folder = reading_.folder_of(reading_.file);
        const bool is_setuptools = document_.find("project") == nullptr &&
                                   (reading_.surroundings.exists(folder / "setup.py") ||
                                    reading_.surroundings.exists(folder / "setup.cfg"));
        return is_setuptools ? &document_ : nullptr;
    }

    /// Takes those out of `extras` that only the package's build knows.
    void read_dependencies(std::vector<std::string>& extras) {
        const TomlValue* list = member_at(document_, "project.dependencies");
        list =
            list != nullptr ? list : member_at(document_, "tool.setuptools.dynamic.dependencies");
        const TomlValue* dynamic = list == nullptr ? dynamic_dependencies() : nullptr;
        if (dynamic != nullptr) {
            const bool knows_extras = !lists_.names(ListKind::extra).empty();
            if (reading_.scope.all_extras && !knows_extras) {
                reading_.leave(place_of(*dynamic), "--all-extras",
                               "only the package's build can tell its extras",
                               "name each with `--extra`");
            }
            const std::string own = knows_extras ? "" : join(std::exchange(extras, {}), ",");
            files_.read_line(own.empty() ? "-e ." : "-e .[" + own + "]", place_of(*dynamic));
            reading_.note(place_of(*dynamic), "only the package's build can tell its dependencies, "
                                              "so the package itself is added, as editable");
            return;
        }
        if (list != nullptr) {
            read_requests(*list, {});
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
        if (text.starts_with("-e ")) {
            files_.read_line(text, place_of(item));
            return;
        }
        const DirectRequests direct(reading_, reading_.folder_of(reading_.file));
        auto request = direct.read(text, false, place_of(item));
        if (!request) {
            return;
        }
        request->marker =
            item.parsed([&](auto&) { return pypi::Marker::both(marker, request->marker); });
        if (request->name == lists_.own_name()) {
            for (const std::string& extra : request->extras) {
                read_extra(extra, request->marker, item);
            }
        } else if (request->marker.mentions("extra")) {
            conditional_.emplace_back(std::move(*request), place_of(item));
        } else {
            reading_.result.shared.pypi.push_back(std::move(*request));
        }
    }

    /// A manifest has no extras, so each test of one in a marker gives way to its answer.
    void settle_conditional_requests() {
        for (auto& [request, place] : conditional_) {
            std::string text = request.marker.str();
            // Every other variable has a `_` in its name.
            const bool tests_machine = text.find('_') != std::string::npos;
            for (const std::string& extra : request.marker.extras()) {
                for (const bool is_equal : {true, false}) {
                    text = replace_all(
                        text, fmt::format("extra {} \"{}\"", is_equal ? "==" : "!=", extra),
                        reading_.extras.contains(extra) == is_equal ? "python_version >= \"3\""
                                                                    : "python_version < \"3\"");
                }
            }
            const auto settled = parsed_at(place, [&] { return pypi::Marker::parse(text); });
            if (tests_machine && settled.mentions("extra")) {
                reading_.leave(place, request.str(), "its marker tests `extra` in an unusual way",
                               "write it as `extra == \"NAME\"`");
            } else if (tests_machine || request.marker.holds_in_lock({}, reading_.extras)) {
                request.marker = tests_machine ? settled : pypi::Marker();
                reading_.result.shared.pypi.push_back(std::move(request));
            }
        }
    }

    /// A default group that conflicts with what the user has named gives way.
    void read_chosen_groups() {
        const ImportScope& scope = reading_.scope;
        const auto choose = [this](const std::string& name, const TomlValue& asker) {
            read_group(name, asker);
            lists_.choose_group(pypi::normalize_name(name));
        };
        for (const std::string& name : scope.groups) {
            choose(name, document_);
        }
        for (const std::string& name : lists_.names(ListKind::group)) {
            if (scope.all_groups && !scope.skips(name)) {
                choose(name, document_);
            }
        }
        if (!scope.with_default_groups) {
            return;
        }
        for (const TomlValue& name : default_groups_of(document_, lists_.names(ListKind::group))) {
            try {
                if (!scope.skips(name.text) && !lists_.rival_of(ListKind::group, name.text)) {
                    choose(name.text, name);
                }
            } catch (const Error& failure) {
                throw failure.with_further_hint(
                    fmt::format("to import the rest, add `--no-group {}`", shell_quote(name.text)));
            }
        }
    }

    bool is_left_for_rival(ListKind kind, const std::string& name) {
        const auto rival = lists_.rival_of(kind, name);
        if (rival) {
            reading_.leave(rival->place, name,
                           fmt::format("this {} conflicts with {}", word_for(kind), rival->words),
                           fmt::format("name those that you want, as in `--{} {}`, or import each "
                                       "with a `--target` of its own",
                                       word_for(kind), name));
        }
        return rival.has_value();
    }

    void read_extra(const std::string& written, const pypi::Marker& marker,
                    const TomlValue& asker) {
        const std::string name = pypi::normalize_name(written);
        const auto& lists = lists_.named(ListKind::extra, name, asker);
        if (open_.contains("extra " + name) || !done_.insert(name + ";" + marker.str()).second ||
            is_left_for_rival(ListKind::extra, name)) {
            return;
        }
        if (done_.size() > 1000) {
            throw asker.error("the extras refer to each other in too many ways");
        }
        lists_.use(ListKind::extra, name);
        open_.insert("extra " + name);
        for (const TomlValue* list : lists) {
            read_requests(*list, marker);
        }
        open_.erase("extra " + name);
    }

    void read_group(const std::string& written, const TomlValue& asker) {
        const std::string name = pypi::normalize_name(written);
        const auto& lists = lists_.named(ListKind::group, name, asker);
        if (open_.contains(name) || open_.size() > 100) {
            throw asker.error("group `" + name + "` includes itself", {},
                              "remove one `include-group` of the cycle");
        }
        if (contains(lists_.used(ListKind::group), name) ||
            is_left_for_rival(ListKind::group, name)) {
            return;
        }
        lists_.use(ListKind::group, name);
        open_.insert(name);
        for (const TomlValue* list : lists) {
            read_requests(*list, {});
        }
        open_.erase(name);
    }

    SpecReading& reading_;
    const TomlValue& document_;
    RequirementsReader files_;
    OptionalLists lists_;
    std::vector<std::pair<pypi::Requirement, Place>> conditional_; ///< on the extras
    std::set<std::string> open_;
    std::set<std::string> done_;
};

} // namespace

void read_pyproject(SpecReading& reading, std::string_view text) {
    const TomlValue document = parse_newer_toml(text, reading.file);
    const auto keys = {"project", "dependency-groups", "tool", "build-system"};
    if (std::ranges::none_of(keys, [&](auto key) { return document.find(key); })) {
        throw document.error("this TOML file is not a pyproject.toml", {"it has no `[project]`"},
                             "`lockstep import --help` lists the files that it reads");
    }
    read_pyproject_tables(reading, document);
}

void read_pyproject_tables(SpecReading& reading, const TomlValue& document) {
    PyprojectReader(reading, with_poetry_translated(reading, document)).read();
}

} // namespace lockstep::interop
