#include "interop/import/specs/pyproject.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/requirements.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "interop/import/specs/uv_workspace.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <utility>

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

/// The address of one of PDM's sources, with the login that stands beside it.
std::string pdm_source_url(const TomlValue& source) {
    std::string url = text_in(source, "url");
    const std::string user = percent_encode(text_in(source, "username"), "${}");
    const std::string password = text_in(source, "password");
    const std::size_t scheme_end = url.find("://");
    if (user.empty() || scheme_end == std::string::npos || without_any_login(url) != url) {
        return url;
    }
    const std::string secret = password.starts_with("${") ? password : percent_encode(password);
    return url.insert(scheme_end + 3, user + (secret.empty() ? "" : ":") + secret + "@");
}

/// Whether one of Poetry's dependencies, in any of its forms, has versions joined by `||`.
bool has_alternatives(const TomlValue& entry) {
    return entry.key != "python" && (entry.text.find('|') != std::string::npos ||
                                     std::ranges::any_of(entry.items, has_alternatives));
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
        collect_lists(groups_, member_at(document, "tool.pdm.dev-dependencies"));
        for (const char* path : {"tool.uv.dev-dependencies", "tool.rye.dev-dependencies"}) {
            if (const TomlValue* dev = member_at(document, path)) {
                groups_["dev"].push_back(dev);
            }
        }
    }

    void read() {
        const ImportScope& scope = reading_.scope;
        if (const TomlValue* python = member_at(document_, "project.requires-python")) {
            reading_.result.shared.python = python->parsed(parse_python_setting);
        }
        std::vector<std::string> extras = scope.all_extras ? names_of_lists(extras_) : scope.extras;
        read_dependencies(extras);
        for (const auto& name : extras) {
            read_extra(name, {}, document_);
        }
        for (const auto& name : scope.all_groups ? names_of_lists(groups_) : scope.groups) {
            read_group(name, document_);
        }
        read_default_groups();
        read_pdm_sources();
        files_.finish();
        reading_.extras = {used_extras_.begin(), used_extras_.end()};
        settle_conditional_requests();
        read_uv_project(reading_, document_, used_extras_, used_groups_);
        add_project_itself();
        offer(extras_, used_extras_, "extra");
        offer(groups_, used_groups_, "group");
        leave_other_tools();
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
            const bool knows_extras = !extras_.empty();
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

    /// Whether the project's own tool would install it.
    bool is_package() const {
        for (const char* path :
             {"tool.uv.package", "tool.pdm.distribution", "tool.poetry.package-mode"}) {
            if (const TomlValue* choice = member_at(document_, path)) {
                return choice->as_boolean();
            }
        }
        return member_at(document_, "tool.pixi") == nullptr &&
               (document_.find("build-system") != nullptr ||
                member_at(document_, "tool.poetry") != nullptr || reading_.file.ends_with(".cfg"));
    }

    /// A file that was copied alone, or under another name, has nothing to build.
    bool lies_with_its_code() const {
        const Surroundings& around = reading_.surroundings;
        const auto folder = reading_.folder_of(reading_.file);
        const std::string module = replace_all(own_name_, "-", "_");
        const auto is_code = [&](const std::string& name) {
            return contains(std::vector<std::string>{"src", "setup.py", module, module + ".py"},
                            to_lower(name)) ||
                   (!name.starts_with("test") && around.exists(folder / name / "__init__.py"));
        };
        const auto name = std::filesystem::path(reading_.file).filename();
        return (name == "pyproject.toml" || name == "setup.cfg") && around.list &&
               std::ranges::any_of(around.list(folder), is_code);
    }

    /// Poetry's backend copies a `||` into the metadata, where no other tool can read it. The
    /// package's needs are requests by now, so the backend need not be asked.
    void declare_metadata_if_unreadable(BuildSettings& build) const {
        const TomlValue* needs = member_at(document_, "tool.poetry.dependencies");
        if (std::ranges::none_of(members_in(needs), has_alternatives)) {
            return;
        }
        const TomlValue* version = member_at(document_, "project.version");
        version = version != nullptr ? version : member_at(document_, "tool.poetry.version");
        build.metadata = DeclaredMetadata{.version = version != nullptr ? version->as_text() : "0"};
    }

    void add_project_itself() {
        ImportedSettings& into = reading_.result.shared;
        if (own_name_.empty() || !is_package() ||
            contains(transformed(into.pypi, &pypi::Requirement::name), own_name_)) {
            return;
        }
        const Place place{reading_.file};
        if (lies_with_its_code()) {
            into.pypi.push_back(
                parsed_at(place, [&] { return pypi::Requirement::parse(own_name_ + " @ ."); }));
            into.builds[own_name_].editable = true;
            declare_metadata_if_unreadable(into.builds[own_name_]);
        } else {
            reading_.note(place,
                          "`" + own_name_ + "` itself is not added, since its code is not here",
                          "`lockstep add -e FOLDER` adds it");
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
        if (request->name == own_name_) {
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

    /// One that conflicts with what the user has named gives way.
    void read_default_groups() {
        const auto read_unless_rival = [this](const std::string& name, const TomlValue& asker) {
            if (!rival_of("group", pypi::normalize_name(name))) {
                read_group(name, asker);
            }
        };
        const TomlValue* defaults = member_at(document_, "tool.uv.default-groups");
        if (defaults != nullptr && !defaults->is_array() && defaults->as_text() == "all") {
            for (const std::string& name : names_of_lists(groups_)) {
                read_unless_rival(name, *defaults);
            }
            return;
        }
        for (const TomlValue* name : list_in(defaults)) {
            read_unless_rival(name->as_text(), *name);
        }
    }

    struct Rival {
        std::string words; ///< "the extra `cpu`"
        Place place;
    };

    /// An imported extra or group that uv's `conflicts` keep apart from this one.
    std::optional<Rival> rival_of(const std::string& kind, const std::string& name) const {
        const auto named_in = [this](const TomlValue* item, const std::string& key) {
            const TomlValue* package = item->find("package");
            const bool is_own =
                package == nullptr || pypi::normalize_name(package->as_text()) == own_name_;
            const TomlValue* value = is_own ? item->find(key) : nullptr;
            return value == nullptr ? "" : pypi::normalize_name(value->as_text());
        };
        for (const TomlValue* set : list_in(member_at(document_, "tool.uv.conflicts"))) {
            const auto items = set->as_list();
            if (std::ranges::none_of(items,
                                     [&](auto* one) { return named_in(one, kind) == name; })) {
                continue;
            }
            for (const TomlValue* item : items) {
                for (const std::string other : {"extra", "group"}) {
                    const std::string rival = named_in(item, other);
                    if ((other != kind || rival != name) &&
                        contains(other == "extra" ? used_extras_ : used_groups_, rival)) {
                        return Rival{fmt::format("the {} `{}`", other, rival), place_of(*set)};
                    }
                }
            }
        }
        return std::nullopt;
    }

    bool is_left_for_rival(const std::string& kind, const std::string& name) {
        const auto rival = rival_of(kind, name);
        if (rival) {
            reading_.leave(rival->place, name,
                           fmt::format("this {} conflicts with {}", kind, rival->words),
                           fmt::format("name those that you want, as in `--{} {}`, or import each "
                                       "with a `--target` of its own",
                                       kind, name));
        }
        return rival.has_value();
    }

    /// PDM searches all its sources as pip does. The one called `pypi` takes PyPI's place.
    void read_pdm_sources() {
        ImportedSettings& into = reading_.result.shared;
        for (const TomlValue* source : list_in(member_at(document_, "tool.pdm.source"))) {
            const std::string url = pdm_source_url(*source);
            if (url.empty()) {
                reading_.leave(place_of(*source), text_in(*source, "name"),
                               "only PDM's configuration has this source's address",
                               "give it a `url`");
            } else if (text_in(*source, "type") == "find_links") {
                add_once(into.find_links, url);
            } else if (text_in(*source, "name") == "pypi") {
                into.indexes = std::vector{url};
            } else {
                add_once(into.extra_indexes, url);
            }
            for (const TomlValue* only : list_in(source->find("include-packages"))) {
                if (pypi::is_valid_name(only->as_text()) && !url.empty()) {
                    into.package_index[pypi::normalize_name(only->text)] = url;
                } else {
                    reading_.leave(place_of(*only), only->text,
                                   "lockstep ties packages to an index by name only");
                }
            }
            if (const TomlValue* barred = source->find("exclude-packages")) {
                leave_setting(reading_, "tool.pdm.source", *barred, "lockstep has no such setting");
            }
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
        if (open_.contains("extra " + name) || !done_.insert(name + ";" + marker.str()).second ||
            is_left_for_rival("extra", name)) {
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
        if (contains(used_groups_, name) || is_left_for_rival("group", name)) {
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
        for (const std::string_view path : {"pdm.resolution.overrides", "pdm.resolution.excludes",
                                            "rye.sources", "conda-lock.dependencies"}) {
            const std::string tool(path.substr(0, path.find('.')));
            if (const TomlValue* value = member_at(document_, "tool." + std::string(path))) {
                leave_setting(reading_, fmt::format("tool.{}", path.substr(0, path.rfind('.'))),
                              *value, "only " + tool + " reads it",
                              "add what you need with `lockstep add`");
            }
        }
        if (const TomlValue* environments = member_at(document_, "tool.hatch.envs")) {
            reading_.note(place_of(*environments),
                          "the file also has environments for Hatch's tasks, which are not read");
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
