#include "interop/import/specs/pixi_workspace.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"
#include "platforms/cpu_levels.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

/// Takes a system requirement, or a virtual package of a platform. Of several the highest counts.
void raise_fact(PixiPlatform& platform, const TomlValue& stated) {
    TargetFacts& facts = *platform.facts;
    static const std::map<std::string, std::string> ours{{"cuda", "cuda"},   {"libc", "glibc"},
                                                         {"glibc", "glibc"}, {"macos", "macos"},
                                                         {"osx", "macos"},   {"archspec", "cpu"}};
    const std::string* key = find_in(ours, replace_all(to_lower(stated.key), "__", ""));
    if (key == nullptr) {
        return;
    }
    const std::string family = stated.is_table() ? to_lower(text_at(stated, "family")) : "";
    if (!family.empty() && family != "glibc") {
        throw stated.error("lockstep installs only on Linux with glibc, not with `" + family + "`");
    }
    const TomlValue* version = first_where(stated.items, [](const TomlValue& field) {
        return field.has_key("version") || field.has_key("driver");
    });
    TomlValue table;
    table.add(*key, version != nullptr ? *version : stated);
    if (const TomlValue* arch = stated.find("arch")) {
        table.add("gpu", *arch);
    }
    TargetSpec read;
    settings().read(read, table);
    if (is_linux(facts.platform)) {
        facts.glibc = std::max(facts.glibc, read.facts.glibc);
    }
    if (is_macos(facts.platform)) {
        facts.macos = std::max(facts.macos, read.facts.macos);
    } else if (read.facts.cuda > facts.cuda) {
        facts.cuda = read.facts.cuda;
        facts.gpu = read.facts.gpu;
        platform.cuda_place = stated.place();
    }
    if (is_cpu_level_of(facts.platform, read.facts.cpu) &&
        cpu_rank(read.facts.cpu) > cpu_rank(facts.cpu)) {
        facts.cpu = read.facts.cpu;
    }
}

/// What pixi calls a platform that has no name, such as `linux-64-cuda-12-9`.
std::string derived_platform_name(const TomlValue& entry, std::string name) {
    const auto usual = {"glibc-2-28", "linux-4-18", "macos-13-0", "osx-13-0"};
    for (const char* key : {"cuda", "archspec", "glibc", "linux", "macos", "osx", "windows"}) {
        const TomlValue* value = entry.find(key);
        std::string part = value == nullptr ? "" : fmt::format("{}-{}", key, value->text);
        std::ranges::replace_if(part, [](char c) { return !is_alphanumeric(c); }, '-');
        name +=
            part.empty() || contains(usual, part) ? "" : "-" + replace_all(part, "osx", "macos");
    }
    return name;
}

PixiPlatform pixi_platform(const TomlValue& entry, const std::vector<const TomlValue*>& features) {
    PixiPlatform platform{.name =
                              to_lower(entry.is_table() ? text_at(entry, "name") : entry.as_text()),
                          .subdir = entry.is_table() ? to_lower(text_at(entry, "platform")) : "",
                          .place = entry.place()};
    platform.subdir = platform.subdir.empty() ? platform.name : platform.subdir;
    platform.name =
        platform.name.empty() ? derived_platform_name(entry, platform.subdir) : platform.name;
    for (const Platform known :
         {Platform::linux_64, Platform::linux_aarch64, Platform::linux_ppc64le, Platform::osx_64,
          Platform::osx_arm64, Platform::win_64}) {
        if (to_string(known) != platform.subdir) {
            continue;
        }
        platform.facts = TargetFacts{.platform = known};
        for (const TomlValue& stated : entry.items) {
            raise_fact(platform, stated);
        }
        for (const TomlValue* feature : features) {
            for (const TomlValue& stated : members_in(feature->find("system-requirements"))) {
                raise_fact(platform, stated);
            }
        }
    }
    return platform;
}

/// A feature names platforms by the workspace's names, or by a subdir for all of that subdir.
std::vector<PixiPlatform> pixi_platforms(const PixiEnvironment& environment) {
    std::vector<PixiPlatform> platforms;
    const auto add = [&](const TomlValue& table, bool only_new) {
        for (const TomlValue* entry : list_in(table.find("platforms"))) {
            PixiPlatform platform = pixi_platform(*entry, environment.features);
            if (!only_new || std::ranges::none_of(platforms, [&](const PixiPlatform& other) {
                    return other.name == platform.name || other.subdir == platform.name;
                })) {
                platforms.push_back(std::move(platform));
            }
        }
    };
    if (environment.workspace != nullptr) {
        add(*environment.workspace, false);
    }
    // Without the default feature, an environment may have platforms that the workspace lacks.
    for (const TomlValue* feature : environment.features) {
        if (!environment.has_default_feature) {
            add(*feature, true);
        }
    }
    std::vector<std::string> named;
    for (const TomlValue* feature : environment.features) {
        const TomlValue* list = feature->find("platforms");
        const auto names = transformed(
            list_in(list), [](const TomlValue* entry) { return pixi_platform(*entry, {}).name; });
        std::erase_if(platforms, [&](const PixiPlatform& platform) {
            return list != nullptr && !contains(names, platform.name) &&
                   !contains(names, platform.subdir);
        });
        if (list != nullptr && platforms.empty()) {
            throw list->error("this leaves the environment no platform", {},
                              "name platforms that the workspace and its other features have");
        }
        append_all(named, names);
    }
    // A subdir alone does not bring in its variants where it is a platform itself.
    const auto is_named = [&](const PixiPlatform& one) { return contains(named, one.name); };
    const std::vector<PixiPlatform> all = platforms;
    std::erase_if(platforms, [&](const PixiPlatform& platform) {
        return !is_named(platform) && std::ranges::any_of(all, [&](const PixiPlatform& other) {
            return other.subdir == platform.subdir && is_named(other);
        });
    });
    return platforms;
}

const TomlValue* pixi_member(const TomlValue* table, const std::string& name) {
    return first_where(members_in(table), [&name](const TomlValue& member) {
        return pypi::normalize_name(member.key) == pypi::normalize_name(name);
    });
}

/// Null if there is none, as is usual for the default one.
const TomlValue* environment_definition(const TomlValue& document, const std::string& name) {
    return pixi_member(pixi_tables(document)->find("environments"),
                       name.empty() ? "default" : name);
}

std::vector<const TomlValue*> feature_names(const TomlValue* definition) {
    return list_in(definition != nullptr && definition->is_table() ? definition->find("features")
                                                                   : definition);
}

std::string solve_group_of(const TomlValue* definition) {
    return definition == nullptr    ? "default"
           : definition->is_table() ? to_lower(text_at(*definition, "solve-group"))
                                    : "";
}

/// A feature is a table of pixi's, or an extra or a group of the same name, or all of these.
void add_pixi_feature(PixiEnvironment& environment, const TomlValue& document,
                      const TomlValue& name) {
    const auto in = [&](const TomlValue* table) { return pixi_member(table, name.as_text()); };
    const TomlValue* feature = in(pixi_tables(document)->find("feature"));
    const TomlValue* extra = in(member_at(document, "project.optional-dependencies"));
    const TomlValue* group = in(document.find("dependency-groups"));
    if (feature != nullptr) {
        add_once(environment.features, feature);
    }
    if (extra != nullptr) {
        add_once(environment.extras, extra->key);
    }
    if (group != nullptr) {
        add_once(environment.groups, group->key);
    }
    if (feature == nullptr && extra == nullptr && group == nullptr &&
        to_lower(name.as_text()) != "default") {
        throw name.error("there is no feature `" + name.text + "`", {},
                         "define it, or take it out of the environment");
    }
}

void add_pixi_environment(PixiEnvironment& environment, const TomlValue& document,
                          const TomlValue* definition) {
    if (definition != nullptr && definition->is_table()) {
        add_once(environment.features, definition);
    }
    for (const TomlValue* feature : feature_names(definition)) {
        add_pixi_feature(environment, document, *feature);
    }
}

} // namespace

bool PixiPlatform::is_selected_by(std::string_view selector) const {
    const std::string lower = to_lower(selector);
    const std::string system = subdir.substr(0, subdir.find('-'));
    return glob_matches(lower, name) || lower == subdir || lower == system ||
           (lower == "macos" && system == "osx") ||
           (lower == "unix" && (system == "linux" || system == "osx"));
}

const TomlValue* pixi_tables(const TomlValue& document) {
    const bool is_own = member_at(document, "workspace.channels") != nullptr ||
                        member_at(document, "workspace.platforms") != nullptr ||
                        member_at(document, "project.channels") != nullptr;
    return is_own ? &document : member_at(document, "tool.pixi");
}

PixiEnvironment pixi_environment(const TomlValue& document, const std::string& name,
                                 const std::vector<std::string>& more) {
    const TomlValue& manifest = *pixi_tables(document);
    PixiEnvironment environment;
    environment.workspace =
        manifest.find(manifest.find("workspace") != nullptr ? "workspace" : "project");
    const TomlValue* definition = environment_definition(document, name);
    if (definition == nullptr && !name.empty() && to_lower(name) != "default") {
        std::vector<std::string> known{"default"};
        for (const TomlValue& one : members_in(manifest.find("environments"))) {
            add_once(known, one.key);
        }
        throw Error(ErrorCode::usage,
                    fmt::format("`{}` has no environment `{}`", document.file, name), {},
                    "choose with `--environment` among " + list_in_words(each_in_backticks(known)));
    }
    environment.has_default_feature =
        definition == nullptr || !flag_in(*definition, "no-default-feature");
    add_pixi_environment(environment, document, definition);
    for (const std::string& part : more) {
        if (const TomlValue* other = environment_definition(document, part)) {
            add_pixi_environment(environment, document, other);
        } else {
            add_pixi_feature(environment, document, document.string_here(part));
        }
    }
    if (environment.has_default_feature) {
        environment.features.push_back(&manifest);
    }
    environment.platforms = pixi_platforms(environment);
    return environment;
}

std::vector<OptionalPart> pixi_parts(const TomlValue& document, const std::string& name) {
    using Solved = OptionalPart::Solved;
    const TomlValue* own = environment_definition(document, name);
    const std::string group = solve_group_of(own);
    const auto is_together = [&](const TomlValue& one) {
        return !group.empty() && solve_group_of(&one) == group;
    };
    std::vector<OptionalPart> parts;
    std::set<std::string> seen{"default"};
    const auto add = [&](const std::string& written, OptionalPart part) {
        part.name = pypi::normalize_name(written);
        if (seen.insert(part.name).second) {
            parts.push_back(std::move(part));
        }
    };
    const auto& environments = members_in(pixi_tables(document)->find("environments"));
    for (const TomlValue& one : environments) {
        if (&one != own) {
            add(one.key, {.kind = OptionalPart::Kind::environment,
                          .place = one.place(),
                          .solved = is_together(one) ? Solved::together : Solved::apart});
        }
    }
    for (const TomlValue* feature : feature_names(own)) {
        seen.insert(pypi::normalize_name(feature->as_text()));
    }
    std::set<std::string> used;
    for (const TomlValue& one : environments) {
        for (const TomlValue* feature : feature_names(&one)) {
            used.insert(pypi::normalize_name(feature->text));
            if (is_together(one)) {
                add(feature->text, {.place = feature->place(), .solved = Solved::together});
            }
        }
    }
    for (const char* path : {"dependency-groups", "project.optional-dependencies"}) {
        for (const TomlValue& list : members_in(member_at(document, path))) {
            if (!used.contains(pypi::normalize_name(list.key))) {
                add(list.key, {.place = list.place()});
            }
        }
    }
    return parts;
}

} // namespace lockstep::interop
