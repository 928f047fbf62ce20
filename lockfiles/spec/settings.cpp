#include "lockfiles/spec/settings.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/time_span.hpp"
#include "lockfiles/spec/build_settings.hpp"
#include "lockfiles/spec/groups.hpp"
#include "lockfiles/spec/pins.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/site.hpp"
#include "platforms/cpu_levels.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

using Setting = Field<TargetSpec>;
using Texts = std::vector<std::string>;

Error invalid(const std::string& summary, std::string hint = {}) {
    return {ErrorCode::invalid_input, summary, {}, std::move(hint)};
}

template <typename Member, typename Read, typename Write>
Setting fact(std::string key, Member TargetFacts::* member, Read read, Write write) {
    return in_part(&TargetSpec::facts, field(std::move(key), member, std::move(read), write));
}

/// A version from `oldest` up to the major version `last_major`.
Setting level_fact(const std::string& key, std::optional<Level> TargetFacts::* member, Level oldest,
                   unsigned last_major, const std::string& example) {
    const auto read = [=](const TomlValue& value) -> std::optional<Level> {
        if (is_switched_off(value)) {
            return std::nullopt;
        }
        const bool is_flag = value.type == TomlValue::Type::boolean;
        const Level level = is_flag ? Level{} : value.parsed(Level::parse);
        if (level < oldest || level.major > last_major) {
            throw value.error(fmt::format("`{}` is not a version of `{}`", value.text, key), {},
                              fmt::format("write one such as `{} = \"{}\"`; `lockstep probe` "
                                          "prints a machine's",
                                          key, example));
        }
        return level;
    };
    return fact(key, member, read, [](const std::optional<Level>& level) {
        return TomlValue::of(level ? level->str() : "");
    });
}

std::vector<Level> read_gpu(const TomlValue& value) {
    if (value.type == TomlValue::Type::boolean && value.as_boolean()) {
        throw value.error("`gpu` lists compute capabilities, such as [\"8.0\"]", {},
                          "`lockstep probe --add NAME` on a GPU node writes `cuda` and `gpu`");
    }
    return is_switched_off(value) ? std::vector<Level>{} : read_capabilities(value);
}

std::string read_ipu(const TomlValue& value) {
    if (is_switched_off(value)) {
        return "";
    }
    if (value.type == TomlValue::Type::boolean || value.text == any_poplar_sdk) {
        return std::string(any_poplar_sdk);
    }
    const auto version = pypi::Version::try_parse(trim(value.as_text()));
    if (!version) {
        throw value.error("`" + value.text + "` is not a version of the Poplar SDK", {},
                          "write one such as `ipu = \"3.4\"`, or `ipu = true` for any");
    }
    return version->without_local().str();
}

std::string parse_address(const std::string& text) {
    if (trim(text).empty()) {
        throw invalid("a source's name or address cannot be empty");
    }
    return std::string(trim(text));
}

std::string parse_torch_backend(const std::string& text) {
    const std::string name = to_lower(trim(text));
    const auto is_variant = [&name](std::string_view family) {
        return name.starts_with(family) && name.size() > family.size() &&
               is_digit(name[family.size()]) &&
               name.find_first_not_of(family == "cu" ? "0123456789" : "0123456789.",
                                      family.size()) == std::string::npos;
    };
    const Texts names{"auto", "pypi", "conda", "cpu", "xpu", "ibm-power"};
    if (!contains(names, name) && !is_variant("cu") && !is_variant("rocm")) {
        throw invalid("unknown `torch-backend` `" + text + "`",
                      R"(write "auto", "pypi", "conda", or a variant such as "cpu" or "cu126")");
    }
    return name;
}

template <typename Value>
Field<SourceSettings>
mapping(std::string key, std::map<std::string, Value> SourceSettings::* member,
        std::string (*parse_key)(const std::string&), Value (*read_value)(const TomlValue&),
        TomlValue (*write_value)(const Value&)) {
    using Mapping = std::map<std::string, Value>;
    const auto read = [=](const TomlValue& table) {
        Mapping entries;
        for (const TomlValue& entry : table.as_table()) {
            if (!entries.emplace(entry.string_here(entry.key).parsed(parse_key), read_value(entry))
                     .second) {
                throw entry.error("`" + entry.key + "` is in `" + table.key + "` twice");
            }
        }
        return entries;
    };
    const auto write = [write_value](const Mapping& entries) {
        TomlValue table;
        for (const auto& [name, value] : entries) {
            table.add(write_text(name).text, write_value(value));
        }
        return table;
    };
    return field(std::move(key), member, read, write);
}

std::string read_address(const TomlValue& value) {
    return value.parsed(parse_address);
}

std::string read_source(const TomlValue& value) {
    return value.parsed(parse_source);
}

Texts read_projects(const TomlValue& value) {
    Texts projects;
    for (const std::string& project :
         is_switched_off(value) ? Texts() : list_of(parse_project)(value)) {
        add_once(projects, project);
    }
    return projects;
}

TomlValue write_projects(const Texts& projects) {
    return projects.size() > 1 ? write_texts(projects) : write_text(join(projects, ""));
}

/// A conda name or a project's, whose separators stay as they are.
std::string parse_package_name(const std::string& text) {
    if (!is_word(trim(text), "-_.")) {
        throw invalid("`" + text + "` is not the name of a package",
                      "give the name alone, without a version");
    }
    return to_lower(trim(text));
}

/// pip writes `:all:` for `*`.
std::string parse_project_or_all(const std::string& text) {
    return trim(text) == "*" || trim(text) == ":all:" ? "*" : parse_project(text);
}

Field<SolvePolicy> prerelease() {
    Field<SolvePolicy> setting = choice("prerelease", &SolvePolicy::prerelease,
                                        {"if-necessary", "allow", "disallow", "explicit"});
    setting.read = [read = setting.read](SolvePolicy& policy, const TomlValue& value) {
        if (value.type == TomlValue::Type::boolean) {
            policy.prerelease = value.as_boolean() ? Prerelease::allow : Prerelease::disallow;
        } else if (to_lower(value.text) == "if-necessary-or-explicit") {
            policy.prerelease = Prerelease::if_necessary;
        } else {
            read(policy, value);
        }
    };
    return setting;
}

/// A date has separators, or is a run of more digits than a span without its unit would have.
bool is_meant_as_span(std::string_view text) {
    return starts_with_any(text, {"P", "p", "-", "+"}) ||
           (!text.empty() && is_digit(text[0]) &&
            text.find_first_of("-/:") == std::string_view::npos &&
            (text.size() < 4 || std::ranges::any_of(text, is_letter)));
}

/// A date, or a span. The time that a span came to is part of a section's solution.
Field<SolvePolicy> cut_off() {
    const auto read = [](SolvePolicy& policy, const TomlValue& value) {
        policy.exclude_newer.reset();
        policy.exclude_newer_span.clear();
        if (is_switched_off(value)) {
            return;
        }
        if (is_meant_as_span(trim(value.as_text()))) {
            policy.exclude_newer_span = value.parsed(TimeSpan::parse).str();
        } else {
            policy.exclude_newer = value.parsed(Timestamp::parse);
        }
    };
    const auto write = [](const SolvePolicy& policy) {
        const auto& time = policy.exclude_newer;
        return TomlValue::of(time && policy.exclude_newer_span.empty() ? time->str()
                                                                       : policy.exclude_newer_span);
    };
    return {"exclude-newer", read, write};
}

/// `pypi` or `conda`, which list what is in no group.
Setting ungrouped(const Field<Requests>& list) {
    Setting setting = in_part(&TargetSpec::requests, list);
    setting.write = [write = list.write](const TargetSpec& spec) {
        return spec.groups.empty() ? write(spec.requests) : write(ungrouped_requests(spec));
    };
    return setting;
}

unsigned read_threads(const TomlValue& value) {
    constexpr unsigned most = 1024;
    const auto count = parse_unsigned(value.text);
    if (!count || *count == 0 || *count > most) {
        throw value.error(fmt::format("`threads` must be a whole number from 1 to {}", most),
                          {"results depend on the number of threads, so no machine may choose it"},
                          "write the number of cores that your jobs ask for, as in `threads = 8`");
    }
    return static_cast<unsigned>(*count);
}

TomlValue write_platform(Platform platform) {
    return TomlValue::of(to_string(platform));
}

TomlValue write_gpu(const std::vector<Level>& levels) {
    return TomlValue::of(to_strings(levels));
}

} // namespace

const Fields<TargetSpec>& settings() {
    using Spec = TargetSpec;
    const auto source = [](auto inner) { return in_part(&Spec::sources, std::move(inner)); };
    const auto policy = [](auto inner) { return in_part(&Spec::policy, std::move(inner)); };
    const auto environment = [](auto inner) {
        return in_part(&Spec::environment, std::move(inner));
    };
    const auto chosen = [&](const char* key, Texts InstallChoices::* member, Order order) {
        return environment(
            in_part(&EnvironmentSettings::choices, names(key, member, parse_package_name, order)));
    };
    static const Fields<Spec> table{
        required(fact("platform", &TargetFacts::platform, text_of(parse_platform), write_platform)),
        level_fact("glibc", &TargetFacts::glibc, {2, 5}, 2, "2.28"),
        level_fact("macos", &TargetFacts::macos, {10, 4}, 99, "14.0"),
        fact("cpu", &TargetFacts::cpu, text_of(parse_cpu_level), write_text),
        level_fact("cuda", &TargetFacts::cuda, {7, 0}, 29, "12.8"),
        fact("gpu", &TargetFacts::gpu, read_gpu, write_gpu),
        level_fact("rocm", &TargetFacts::rocm, {3, 0}, 29, "7.1"),
        fact("ipu", &TargetFacts::ipu, read_ipu, write_text),
        field("python", &Spec::python, text_of(parse_python_setting), write_text),
        choice("interpreter", &Spec::interpreter, {"conda", "system"}),
        field("default", &Spec::is_default, std::mem_fn(&TomlValue::as_boolean),
              TomlValue::of_boolean),
        ungrouped(requests("pypi", &Requests::pypi)),
        ungrouped(requests("conda", &Requests::conda)),
        names("default-groups", &Spec::default_groups, parse_group_name, Order::sorted),
        policy(requests("constraints", &SolvePolicy::constraints)),
        policy(requests("overrides", &SolvePolicy::overrides)),
        source(names("indexes", &SourceSettings::indexes, parse_source, Order::kept)),
        source(names("channels", &SourceSettings::channels, parse_source, Order::kept)),
        source(names("find-links", &SourceSettings::find_links, parse_address, Order::kept)),
        source(choice("index-strategy", &SourceSettings::index_strategy, {"first", "merged"})),
        policy(prerelease()),
        policy(cut_off()),
        policy(names("exclude-newer-exempt", &SolvePolicy::exclude_newer_exempt, parse_source,
                     Order::sorted)),
        policy(
            names("only-binary", &SolvePolicy::only_binary, parse_project_or_all, Order::sorted)),
        policy(field("align", &SolvePolicy::align, std::mem_fn(&TomlValue::as_boolean),
                     TomlValue::of_boolean)),
        policy(field("torch-backend", &SolvePolicy::torch_backend, text_of(parse_torch_backend),
                     write_text)),
        chosen("allow-link-scripts", &InstallChoices::allow_link_scripts, Order::sorted),
        chosen("skip-link-scripts", &InstallChoices::skip_link_scripts, Order::sorted),
        chosen("prefer-files-from", &InstallChoices::prefer_files_from, Order::kept),
        environment(choice("numerics", &EnvironmentSettings::numerics, {"native", "strict"})),
        environment(
            field("threads", &EnvironmentSettings::threads, read_threads, TomlValue::of_number)),
        environment(field("deterministic", &EnvironmentSettings::deterministic,
                          std::mem_fn(&TomlValue::as_boolean), TomlValue::of_boolean)),
        in_part(&Spec::site, modules_field()),
        in_part(&Spec::site, provided_field()),
        groups_field(),
        source(
            mapping("sources", &SourceSettings::addresses, parse_source, read_address, write_text)),
        source(mapping("package-index", &SourceSettings::package_index, parse_project, read_source,
                       write_text)),
        source(mapping("conda-names", &SourceSettings::conda_names, parse_conda_name, read_projects,
                       write_projects)),
        policy(field("torch-builds", &SolvePolicy::torch_builds, read_torch_builds,
                     write_torch_builds)),
        environment(values_field("variables", &EnvironmentSettings::variables,
                                 &EnvironmentSettings::public_variables)),
        overlay("build", &Spec::builds, parse_project, read_build_settings, write_build_settings),
        policy(
            overlay("pypi-pins", &SolvePolicy::pypi_pins, parse_project, read_pypi_pin, write_pin)),
        policy(overlay("conda-pins", &SolvePolicy::conda_pins, parse_conda_name, read_conda_pin,
                       write_pin)),
    };
    return table;
}

std::string parse_source(const std::string& text) {
    static const std::set<std::string> built_in{"pypi",     "ibm-power", "open-ce", "conda-forge",
                                                "rocketce", "bioconda",  "nvidia",  "pytorch"};
    const std::string name = parse_address(text);
    const std::string lower = to_lower(name);
    const bool is_built_in = built_in.contains(lower) || lower.starts_with("pytorch-");
    return is_built_in && lower.find('/') == std::string::npos ? lower : name;
}

void check_target_name(std::string_view name) {
    if (!is_word(name, "-_.") || name.size() > 64 || !is_alphanumeric(name.front())) {
        throw invalid(fmt::format("`{}` cannot be the name of a target", name),
                      "it names a folder too: use up to 64 letters, digits, `-`, `_` and `.`, "
                      "and start with a letter or digit");
    }
}

std::string parse_python_setting(const std::string& text) {
    const std::string lower = to_lower(text);
    std::string_view rest = trim(lower);
    if (rest.starts_with("python")) {
        rest = trim(rest.substr(6));
    }
    if (rest.empty() || rest == "*") {
        return "";
    }
    if (rest.starts_with('=') && !rest.starts_with("==")) {
        rest = trim(rest.substr(1));
    }
    if (rest.find_first_of("<>=!~") == 0) {
        return pypi::SpecifierSet::parse(rest).str();
    }
    const std::string threads = rest.ends_with('t') ? "t" : "";
    rest.remove_suffix(rest.ends_with(".*") ? 2 : threads.size());
    const auto version = pypi::Version::try_parse(rest);
    if (!version || version->release_size() > 3 || version->number(0) > 9) {
        throw invalid("`" + text + "` is not a Python version",
                      R"(write "3.12", "3.12.4", "3.13t" or a range such as ">=3.11,<3.14")");
    }
    return version->str() + threads;
}

} // namespace lockstep
