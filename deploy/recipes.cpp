#include "deploy/recipes.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "deploy/image/defaults.hpp"
#include "install/environment/activation.hpp"
#include "platforms/numerics.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::deploy {
namespace {

constexpr std::string_view recipe_project = "/opt/lockstep-project";

/// What a build needs of the user's, besides the lock.
struct RecipeInputs {
    std::set<std::string> paths;     ///< relative to the project
    std::set<std::string> variables; ///< that addresses name
};

Error recipe_refusal(const std::string& cause, const std::string& hint) {
    return {ErrorCode::unsupported, "cannot write a container recipe", {cause}, hint};
}

/// Both formats give these a meaning that no quoting takes away.
bool upsets_recipe(std::string_view path) {
    return path.find_first_of("\"'\\$`*?[]{}#%") != std::string_view::npos ||
           std::ranges::any_of(path, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

void note_location(std::string_view location, RecipeInputs& inputs) {
    for (std::string_view rest = location; rest.find("${") != std::string_view::npos;) {
        rest.remove_prefix(rest.find("${") + 2);
        if (const std::string_view name = rest.substr(0, rest.find('}')); is_variable_name(name)) {
            inputs.variables.emplace(name);
        }
    }
    if (location.starts_with("git+file:")) {
        location.remove_prefix(4);
    }
    if (location.starts_with("file:")) {
        location.remove_prefix(location.starts_with("file://") ? 7 : 5);
    }
    if (location.empty() || location.starts_with("${") ||
        location.find("://") != std::string_view::npos) {
        return;
    }
    std::string path = fs::path(location).lexically_normal().string();
    if (path.starts_with('/') || location.starts_with("~/") || (path + '/').starts_with("../")) {
        throw recipe_refusal(
            fmt::format("`{}` lies outside the project, where a build cannot see it", location),
            "move it into the project, or make the image with `lockstep image`");
    }
    if (upsets_recipe(path)) {
        throw recipe_refusal(fmt::format("`{}` has a character that a recipe cannot quote", path),
                             "rename it, or make the image with `lockstep image`");
    }
    if (path.ends_with('/')) {
        path.pop_back();
    }
    inputs.paths.insert(std::move(path));
}

void note_packages(const std::vector<LockedPackage>& packages, RecipeInputs& inputs,
                   std::set<std::string>& sources) {
    for (const LockedPackage& package : packages) {
        note_location(package.url, inputs);
        sources.insert(package.source);
        note_packages(package.build_packages, inputs, sources);
    }
}

RecipeInputs recipe_inputs(const LockedTarget& target) {
    RecipeInputs inputs{.paths = {"lockstep.lock"}};
    std::set<std::string> used;
    note_packages(target.packages, inputs, used);
    for (const std::string& location : target.spec.find_links) {
        note_location(location, inputs);
    }
    for (const auto& [name, address] : target.spec.sources) {
        if (used.contains(name)) {
            note_location(address, inputs);
        }
    }
    if (inputs.paths.contains(".")) {
        inputs.paths = {"."};
    }
    return inputs;
}

std::string recipe_base(const TargetSpec& spec, const std::string& given) {
    require_linux_target(spec);
    const std::string base = given.empty() ? suitable_base(spec) : given;
    if (base.empty()) {
        throw recipe_refusal(fmt::format("no base image is known that suits `{}`", spec.name),
                             "name one with `--base`");
    }
    return base;
}

Error invalid_recipe_base(const std::string& base) {
    return {ErrorCode::usage,
            fmt::format("`{}` cannot name a base image", base),
            {},
            "write it like `almalinux:9`"};
}

/// As scripts/package names it.
std::string release_tarball(Platform platform) {
    const std::string name = to_string(platform);
    return fmt::format("lockstep-{}-linux-{}.tar.gz", program_version(),
                       platform == Platform::linux_64 ? "x86_64" : name.substr(name.find('-') + 1));
}

std::string in_recipe_project(const std::string& path) {
    return path == "." ? std::string(recipe_project) : fmt::format("{}/{}", recipe_project, path);
}

/// Shell commands, to run in the project's copy once the tarball is there.
std::vector<std::string> recipe_steps(const TargetSpec& spec) {
    return {
        fmt::format("tar -xzf {} -C /usr/local --strip-components=1 --no-same-owner",
                    release_tarball(spec.facts.platform)),
        "export LOCKSTEP_CACHE_DIR=\"$PWD/.lockstep-cache\"",
        fmt::format("/usr/local/bin/lockstep sync --frozen --compile --target {} --prefix {}",
                    shell_quote(spec.name), shell_quote(default_image_prefix(spec))),
        fmt::format("rm -rf \"$LOCKSTEP_CACHE_DIR\" {}", release_tarball(spec.facts.platform)),
    };
}

std::string recipe_heading(const TargetSpec& spec, const std::string& command) {
    return fmt::format("# Installs target `{}` of lockstep.lock. Written by `lockstep export`.\n"
                       "#\n"
                       "# Put {}, which lockstep's `scripts/package` makes,\n"
                       "# beside the lock. Then, in that folder:\n"
                       "#\n"
                       "#     {}\n",
                       spec.name, release_tarball(spec.facts.platform), command);
}

std::string docker_list(const std::vector<std::string>& words) {
    std::vector<std::string> quoted;
    quoted.reserve(words.size());
    for (const std::string& word : words) {
        quoted.push_back(Json(word).dump());
    }
    return '[' + join(quoted, ", ") + ']';
}

constexpr std::string_view apptainer_activation = R"sh(
%environment
    # Apptainer brings back the host's value of an unset variable, and unsets an empty one.
    export{emptied}
    eval "$(/usr/local/bin/lockstep run --no-sync --prefix {prefix} \
        /bin/sh -c 'unset PWD OLDPWD SHLVL _; export -p' || echo exit 125)"

%runscript
    [ $# -gt 0 ] || set -- {program}
    exec "$@"
)sh";

std::string emptied_variables(const LockedTarget& target) {
    VariableChanges changes = basic_changes({target, default_image_prefix(target.spec), {}}, {});
    if (target.spec.numerics == Numerics::strict) {
        for (const NumericsPin& pin : strict_numerics(target.spec.facts)) {
            changes[pin.variable] = pin.value;
        }
    }
    std::string words;
    for (const auto& [name, value] : changes) {
        words += value ? "" : fmt::format(" {}=", name);
    }
    return words;
}

/// `docker://NAME` and a bare name mean a registry; other transports and `.sif` files are local.
std::string apptainer_header(const std::string& base) {
    std::string agent = base.ends_with(".sif") || base.starts_with('/') || base.starts_with('.')
                            ? "localimage"
                            : "docker";
    std::string_view from = base;
    for (const std::string_view known :
         {"docker://", "oras://", "library://", "oci-archive:", "docker-archive:", "oci:"}) {
        if (base.starts_with(known)) {
            agent = known.substr(0, known.find(':'));
            from.remove_prefix(known.size());
        }
    }
    if (from.empty() || upsets_recipe(from) || (agent == "docker" && !is_image_name(from))) {
        throw invalid_recipe_base(base);
    }
    return fmt::format("Bootstrap: {}\nFrom: {}\n", agent, from);
}

} // namespace

bool recipe_copies_project(const LockedTarget& target) {
    return recipe_inputs(target).paths.contains(".");
}

std::string dockerfile(const LockedTarget& target, const std::string& base) {
    const TargetSpec& spec = target.spec;
    std::string from = recipe_base(spec, base);
    if (from.starts_with("docker://")) {
        from.erase(0, from.find("//") + 2);
    }
    if (!is_image_name(from)) {
        throw invalid_recipe_base(from);
    }
    const RecipeInputs inputs = recipe_inputs(target);
    const std::string prefix = default_image_prefix(spec);
    std::string text = recipe_heading(spec, fmt::format("docker build --platform linux/{} .",
                                                        oci_architecture(spec.facts.platform)));
    text += fmt::format("\nFROM {}\n\n", from);
    text += "# Set with `--build-arg`. The values stay in the image's history: give no password.\n"
            "ARG LOCKSTEP_MIRRORS\n";
    for (const std::string& name : inputs.variables) {
        text += fmt::format("ARG {}\n", name);
    }
    const std::string tarball = release_tarball(spec.facts.platform);
    text += fmt::format("\nCOPY {}\n", docker_list({tarball, in_recipe_project(tarball)}));
    for (const std::string& path : inputs.paths) {
        text += fmt::format("COPY {}\n", docker_list({path, in_recipe_project(path)}));
    }
    text += fmt::format("RUN cd {} \\\n && {}\n", recipe_project,
                        join(recipe_steps(spec), " \\\n && "));
    text += fmt::format(
        "\n# The entry point activates the environment. `docker exec` skips it, and gets only "
        "PATH.\n"
        "ENV PATH=\"{}/bin:$PATH\"\nENTRYPOINT {}\nCMD {}\n",
        prefix,
        docker_list({"/usr/local/bin/lockstep", "run", "--no-sync", "--prefix", prefix, "--"}),
        docker_list({target.python.empty() ? "sh" : "python"}));
    return text;
}

std::string apptainer_definition(const LockedTarget& target, const std::string& base) {
    const TargetSpec& spec = target.spec;
    const std::string header = apptainer_header(recipe_base(spec, base));
    RecipeInputs inputs = recipe_inputs(target);
    std::string text = recipe_heading(spec, "apptainer build env.sif THIS-FILE");
    text += "#\n# To use mirrors, set APPTAINERENV_LOCKSTEP_MIRRORS.\n";
    for (const std::string& name : inputs.variables) {
        text += fmt::format("# The lock's addresses need APPTAINERENV_{}.\n", name);
    }
    text += fmt::format("\n{}\n%files\n", header);
    if (!inputs.paths.contains(".")) {
        inputs.paths.insert(release_tarball(spec.facts.platform));
    }
    for (const std::string& path : inputs.paths) {
        text += fmt::format("    \"{}\" \"{}\"\n", path, in_recipe_project(path));
    }
    text += fmt::format("\n%post\n    cd {}\n    {}\n", recipe_project,
                        join(recipe_steps(spec), "\n    "));
    text += fmt::format(apptainer_activation, fmt::arg("emptied", emptied_variables(target)),
                        fmt::arg("prefix", shell_quote(default_image_prefix(spec))),
                        fmt::arg("program", target.python.empty() ? "sh" : "python"));
    return text;
}

} // namespace lockstep::deploy
