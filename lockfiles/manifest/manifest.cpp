#include "lockfiles/manifest/manifest.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "lockfiles/manifest/checks.hpp"
#include "lockfiles/manifest/inheritance.hpp"
#include "lockfiles/manifest/pyproject.hpp"
#include "lockfiles/spec/groups.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"
#include "platforms/cpu_levels.hpp"

#include <fmt/format.h>
#include <memory>
#include <utility>

namespace lockstep {
namespace {

constexpr Level default_glibc{2, 28};
constexpr Level default_macos{13, 0};

/// The two tables that make up a target.
struct Tables {
    const TomlValue& shared;
    const TomlValue& own;

    /// Where the target's value of `key` was written, or else the target's header.
    const TomlValue& place_of(std::string_view key) const {
        const TomlValue* value = own.find(key);
        value = value != nullptr ? value : shared.find(key);
        return value != nullptr ? *value : own;
    }
};

/// uv's settings for source builds, as a key of this table or of a `[tool.uv]` below it.
void reject_uv_build_keys(const TomlValue& table) {
    static const std::map<std::string, std::pair<std::string, std::string>> ours{
        {"extra-build-dependencies",
         {"build.NAME", "pypi = [\"cython\"]\n"
                        "locked = [\"torch\"]  # for `match-runtime = true`"}},
        {"extra-build-variables", {"build.NAME.variables", "MAX_JOBS = \"4\""}},
        {"dependency-metadata",
         {"build.NAME.metadata", "version = \"1.0\"\nrequires = [\"torch\"]"}},
        {"config-settings-package", {"build.NAME.config-settings", "KEY = \"value\""}},
        {"no-build-isolation-package", {"build.NAME", "locked = [\"torch\"]"}},
        {"no-binary-package", {"build.NAME", "from-source = true"}}};
    for (const auto& [theirs, equal] : ours) {
        const auto& [heading, lines] = equal;
        for (const char* path : {"", "tool.uv."}) {
            if (const TomlValue* value = member_at(table, path + theirs)) {
                throw value->error("`" + value->key + "` is a setting of uv's", {},
                                   "write its equal for each package, as in:\n" +
                                       ManifestFile::at(table.file).heading(heading) + "\n" +
                                       lines);
            }
        }
    }
}

/// Answers the keys of other tools, which no spelling check would connect with ours.
void reject_foreign_keys(const TomlValue& table) {
    static const std::map<std::string, std::string> ours{
        {"dependencies", "pypi"},       {"pip", "pypi"},
        {"packages", "pypi"},           {"requirements", "pypi"},
        {"pypi-dependencies", "pypi"},  {"index-url", "indexes"},
        {"extra-index-url", "indexes"}, {"requires-python", "python"},
        {"python-version", "python"}};
    for (const auto& [theirs, key] : ours) {
        if (const TomlValue* value = table.find(theirs)) {
            throw value->error("unknown key `" + value->key + "`", {},
                               "did you mean `" + key + "`?");
        }
    }
    reject_uv_build_keys(table);
    if (const TomlValue* builds = table.find("build")) {
        reject_uv_build_keys(*builds);
        std::ranges::for_each(builds->items, reject_uv_build_keys);
    }
}

/// Reads the document or a target's table, which takes `other_keys` besides the settings.
void read_scope(TargetSpec& spec, const TomlValue& scope,
                const std::vector<std::string>& other_keys) {
    reject_foreign_keys(scope);
    reject_misplaced_settings(scope, other_keys);
    settings().read(spec, scope, other_keys);
    check_variable_texts(scope);
}

Platform platform_from_name(const TomlValue& target) {
    try {
        return parse_platform(target.key);
    } catch (const Error&) {
        throw target.error("target `" + target.key + "` has no `platform`", {},
                           "add `platform = \"linux-64\"`, or the value that `lockstep probe` "
                           "prints on its machines");
    }
}

/// A shared fact applies only to the platforms that have it; a target's own must suit it.
void complete_facts(TargetFacts& facts, const Tables& tables) {
    if (tables.own.find("platform") == nullptr && tables.shared.find("platform") == nullptr) {
        facts.platform = platform_from_name(tables.own);
    }
    const auto applies = [&](const char* key, bool is_set, bool suits) {
        if (const TomlValue* own = tables.own.find(key); own != nullptr && is_set && !suits) {
            throw own->error(fmt::format("`{} = {}` does not apply to `{}`", key, toml_inline(*own),
                                         to_string(facts.platform)));
        }
        return suits;
    };
    const bool is_mac = !is_linux(facts.platform) && facts.platform != Platform::win_64;
    facts.glibc = applies("glibc", facts.glibc.has_value(), is_linux(facts.platform))
                      ? std::optional(facts.glibc.value_or(default_glibc))
                      : std::nullopt;
    facts.macos = applies("macos", facts.macos.has_value(), is_mac)
                      ? std::optional(facts.macos.value_or(default_macos))
                      : std::nullopt;
    if (!applies("cpu", true, is_cpu_level_of(facts.platform, facts.cpu))) {
        facts.cpu.clear();
    }
    if (!applies("cuda", facts.cuda.has_value(), !is_mac)) {
        facts.cuda.reset();
    }
    const bool cuda_is_dropped = !facts.cuda && tables.shared.find("cuda") != nullptr;
    if (cuda_is_dropped && tables.own.find("gpu") == nullptr) {
        facts.gpu.clear();
    }
}

void check_consistent(const TargetSpec& spec, const Tables& tables) {
    if (!spec.facts.gpu.empty() && !spec.facts.cuda) {
        throw tables.place_of("gpu").error(
            "target `" + spec.name + "` has `gpu` but no `cuda`",
            {"the driver's CUDA version decides which builds can run"},
            "add a line such as `cuda = \"12.8\"`; `lockstep probe` or `nvidia-smi` on a GPU node "
            "prints the number");
    }
    if (spec.facts.cuda && spec.facts.rocm) {
        throw tables.place_of("rocm").error("target `" + spec.name + "` has both `cuda` and `rocm`",
                                            {}, "make a target for each kind of GPU");
    }
    const bool is_plain = !spec.python.empty() && is_digit(spec.python.front()) &&
                          spec.python.find('.') != std::string::npos;
    if (spec.interpreter == Interpreter::system && !is_plain) {
        throw tables.place_of(spec.python.empty() ? "interpreter" : "python")
            .error("`interpreter = \"system\"` needs `python` to be one version", {},
                   "write the version that `python3 --version` prints, as in `python = \"3.12\"`");
    }
}

/// Moves passwords out of the names by which sources are known, since those get printed.
void set_credentials_aside(TargetSpec& spec) {
    const auto set_aside = [&spec](std::string& address) {
        std::string clean = without_logins(address);
        if (clean != address) {
            spec.sources.credentials.push_back(std::exchange(address, std::move(clean)));
        }
    };
    for (auto* list : {&spec.sources.indexes, &spec.sources.channels, &spec.sources.find_links,
                       &spec.policy.exclude_newer_exempt}) {
        std::for_each(list->begin(), list->end(), set_aside);
    }
    for (auto* table : {&spec.sources.addresses, &spec.sources.package_index}) {
        for (auto& entry : *table) {
            set_aside(entry.second);
        }
    }
    for (auto* list : {&spec.policy.constraints, &spec.policy.overrides}) {
        for (pypi::Requirement& request : *list) {
            set_aside(request.url);
        }
        sort_requests(*list);
    }
    for (auto& entry : spec.builds) {
        for (pypi::Requirement& request : entry.second.pypi) {
            set_aside(request.url);
        }
        sort_requests(entry.second.pypi);
        sort_requests(entry.second.conda);
    }
    for (Requests* requests : request_tables(spec)) {
        for (pypi::Requirement& request : requests->pypi) {
            set_aside(request.url);
        }
        for (conda::MatchSpec& request : requests->conda) {
            set_aside(request.url);
            set_aside(request.channel);
        }
        sort_requests(*requests);
    }
}

std::string target_heading_hint(const TomlValue& place) {
    return fmt::format("start each target with a line such as `{}`",
                       ManifestFile::at(place.file).heading("targets.cpu"));
}

/// `pyproject` is null for a lockstep.toml.
TargetSpec read_target(const TargetSpec& shared, const Tables& tables,
                       const PyprojectManifest* pyproject) {
    const TomlValue& own = tables.own;
    try {
        check_target_name(own.key);
    } catch (const Error& failure) {
        throw own.error(failure.what(), {}, failure.hint());
    }
    if (!own.is_table()) {
        throw own.error("`" + own.key + "` is not a target", {}, target_heading_hint(own));
    }
    TargetSpec spec = shared;
    spec.name = own.key;
    spec.requests = {};
    spec.groups.clear();
    read_scope(spec, own, {"without", "slurm", "pip-sources", "layout", "stage"});
    inherit_requests(spec, shared, own);
    complete_facts(spec.facts, tables);
    check_consistent(spec, tables);
    if (pyproject != nullptr) {
        pyproject->complete(spec, tables.place_of("python"));
    }
    reject_variable_cycle(spec, tables.shared, own);
    set_credentials_aside(spec);
    fold_groups(spec);
    return spec;
}

/// Gives every target every group, so that one `--group` serves on all machines, and settles which
/// are its default ones.
void complete_groups(Manifest& manifest, const TomlValue& document, const TomlValue& targets) {
    std::map<std::string, Requests> empty_groups;
    for (const TargetSpec& spec : manifest.targets) {
        for (const auto& [name, group] : spec.groups) {
            empty_groups[name];
        }
    }
    for (std::size_t i = 0; i < manifest.targets.size(); ++i) {
        TargetSpec& spec = manifest.targets[i];
        spec.groups.insert(empty_groups.begin(), empty_groups.end());
        const TomlValue& place = Tables{document, targets.items[i]}.place_of("default-groups");
        if (&place == &targets.items[i] && spec.groups.contains(dev_group)) {
            spec.default_groups = {dev_group};
        }
        if (spec.default_groups == std::vector<std::string>{"all"} &&
            !spec.groups.contains("all")) {
            spec.default_groups = transformed(spec.groups, [](auto& each) { return each.first; });
        }
        for (const std::string& name : spec.default_groups) {
            if (!spec.groups.contains(name)) {
                const Error unknown = unknown_group(spec, name);
                throw place.error(
                    fmt::format("`default-groups` names `{}`, which is no group", name),
                    unknown.causes(), unknown.hint());
            }
        }
    }
}

std::string read_job_text(const TomlValue& value) {
    return is_switched_off(value) ? "" : value.parsed(trimmed_text);
}

std::uint64_t read_node_count(const TomlValue& value) {
    if (value.as_count() == 0) {
        throw value.error("a job needs at least one node", {},
                          "write `nodes = 1`, or leave it out");
    }
    return value.as_count();
}

/// The shared `[slurm]` with a target's own keys over it. Either may be null.
JobSettings read_job_settings(const TomlValue* shared, const TomlValue* own) {
    static const Fields<JobSettings> fields{
        field("account", &JobSettings::account, read_job_text, write_text),
        field("partition", &JobSettings::partition, read_job_text, write_text),
        field("time", &JobSettings::time, read_job_text, write_text),
        field("gpus", &JobSettings::gpus, read_job_text, write_text),
        field("nodes", &JobSettings::nodes, read_node_count, TomlValue::of_number),
        field("scratch", &JobSettings::scratch, read_job_text, write_text),
        field("program", &JobSettings::program, read_job_text, write_text),
        field("options", &JobSettings::options, list_of(trimmed_text), write_texts),
    };
    JobSettings settings;
    for (const TomlValue* table : {shared, own}) {
        if (table != nullptr) {
            fields.read(settings, *table);
        }
    }
    return settings;
}

bool ignores_pip_sources(const Tables& tables) {
    bool ignores = false;
    for (const TomlValue* scope : {&tables.shared, &tables.own}) {
        if (const TomlValue* value = scope->find("pip-sources")) {
            ignores = read_choice(*value, {"check", "ignore"}) == 1;
        }
    }
    return ignores;
}

PlacementSettings read_placement(const Tables& tables) {
    PlacementSettings placement;
    for (const TomlValue* scope : {&tables.shared, &tables.own}) {
        if (const TomlValue* value = scope->find("layout")) {
            placement.is_single_file = read_choice(*value, {"tree", "single-file"}) == 1;
        }
        if (const TomlValue* value = scope->find("stage")) {
            placement.stages = value->as_boolean();
        }
    }
    return placement;
}

const TomlValue& targets_of(const TomlValue& document) {
    const TomlValue* targets = document.find("targets");
    if (targets == nullptr || targets->items.empty()) {
        throw document.error("the manifest has no targets",
                             {"a target describes the machines to install on"},
                             "run `lockstep probe --add cpu` to add this machine, or add:\n" +
                                 ManifestFile::at(document.file).heading("targets.cpu") +
                                 "\nplatform = \"linux-64\"");
    }
    if (!targets->is_table()) {
        throw targets->error("`targets` must hold a table for each target", {},
                             target_heading_hint(*targets));
    }
    for (const TomlValue& value : document.items) {
        if (value.has_key("targets") && &value != targets) {
            throw value.error("`targets` is also spelled `" + value.key + "`");
        }
    }
    return *targets;
}

} // namespace

const TargetSpec* Manifest::find(std::string_view name) const {
    return first_where(targets, [name](const TargetSpec& spec) { return spec.name == name; });
}

Manifest parse_manifest(std::string_view bytes, const std::string& file) {
    const std::string text = decode_text(bytes, file);
    reject_conflict_markers(text, file, manifest_conflict_hint);
    const ManifestFile kind = ManifestFile::at(file);
    const TomlValue whole = TomlValue::parse(text, file);
    const auto pyproject =
        kind.is_pyproject() ? std::make_unique<PyprojectManifest>(whole) : nullptr;
    const TomlValue& document = pyproject ? pyproject->table() : whole;
    for (const char* key : {"without", "default"}) {
        if (const TomlValue* value = document.find(key)) {
            throw value->error(fmt::format("`{}` belongs in a target", key), {},
                               "move it below a line such as `" + kind.heading("targets.cpu") +
                                   "`");
        }
    }
    TargetSpec shared{.manifest = kind};
    read_scope(shared, document, {"targets", "slurm", "pip-sources", "layout", "stage"});

    Manifest manifest{.shared = shared, .secrets = literal_secrets(document)};
    set_credentials_aside(manifest.shared);
    fold_groups(manifest.shared);
    const TomlValue& targets = targets_of(document);
    for (const TomlValue& own : targets.items) {
        for (const TargetSpec& earlier : manifest.targets) {
            if (to_lower(earlier.name) == to_lower(own.key)) {
                throw own.error(fmt::format("targets `{}` and `{}` differ only in letter case",
                                            earlier.name, own.key));
            }
        }
        manifest.targets.push_back(read_target(shared, {document, own}, pyproject.get()));
        std::ranges::move(literal_secrets(own), std::back_inserter(manifest.secrets));
        manifest.jobs[own.key] = read_job_settings(document.find("slurm"), own.find("slurm"));
        manifest.placements[own.key] = read_placement({document, own});
        if (ignores_pip_sources({document, own})) {
            manifest.ignoring_pip_sources.insert(own.key);
        }
    }
    complete_groups(manifest, document, targets);
    std::sort(manifest.targets.begin(), manifest.targets.end(),
              [](const TargetSpec& a, const TargetSpec& b) { return a.name < b.name; });
    return manifest;
}

} // namespace lockstep
