#include "interop/import/specs/pixi_workspace.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "lockfiles/spec/settings.hpp"
#include "platforms/cpu_levels.hpp"

#include <algorithm>
#include <fmt/format.h>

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
    const std::string family = to_lower(text_in(stated, "family"));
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
                              to_lower(entry.is_table() ? text_in(entry, "name") : entry.as_text()),
                          .subdir = to_lower(text_in(entry, "platform")),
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

/// A feature is a table of pixi's, or an extra or a group of the same name, or all of these.
void add_pixi_feature(PixiEnvironment& environment, const TomlValue& document,
                      const TomlValue& name) {
    const auto in = [&](const TomlValue* table) {
        return table != nullptr ? table->find(name.as_text()) : nullptr;
    };
    const TomlValue* feature = in(pixi_tables(document)->find("feature"));
    const TomlValue* extra = in(member_at(document, "project.optional-dependencies"));
    const TomlValue* group = in(document.find("dependency-groups"));
    if (feature != nullptr) {
        environment.features.push_back(feature);
    }
    if (extra != nullptr) {
        environment.extras.push_back(extra->key);
    }
    if (group != nullptr) {
        environment.groups.push_back(group->key);
    }
    if (feature == nullptr && extra == nullptr && group == nullptr &&
        to_lower(name.as_text()) != "default") {
        throw name.error("there is no feature `" + name.text + "`", {},
                         "define it, or take it out of the environment");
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

PixiEnvironment pixi_environment(const TomlValue& document, const std::string& name) {
    const TomlValue& manifest = *pixi_tables(document);
    PixiEnvironment environment;
    environment.workspace =
        manifest.find(manifest.find("workspace") != nullptr ? "workspace" : "project");
    const std::string wanted = name.empty() ? "default" : to_lower(name);
    const TomlValue* definition = nullptr;
    if (wanted != "default") {
        environment.others = {"default"};
    }
    for (const TomlValue& one : members_in(manifest.find("environments"))) {
        if (one.has_key(wanted)) {
            definition = &one;
        } else {
            add_once(environment.others, one.key);
        }
    }
    if (definition == nullptr && wanted != "default") {
        throw Error(ErrorCode::usage,
                    fmt::format("`{}` has no environment `{}`", document.file, name), {},
                    "choose with `--environment` among " +
                        list_in_words(each_in_backticks(environment.others)));
    }
    if (definition != nullptr && definition->is_table()) {
        environment.features.push_back(definition);
        environment.has_default_feature = !flag_in(*definition, "no-default-feature");
        definition = definition->find("features");
    }
    for (const TomlValue* feature : list_in(definition)) {
        add_pixi_feature(environment, document, *feature);
    }
    if (environment.has_default_feature) {
        environment.features.push_back(&manifest);
    }
    environment.platforms = pixi_platforms(environment);
    return environment;
}

} // namespace lockstep::interop
