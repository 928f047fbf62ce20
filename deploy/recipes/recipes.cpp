#include "deploy/recipes/recipes.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "deploy/image/defaults.hpp"
#include "deploy/image/startup.hpp"
#include "deploy/recipes/inputs.hpp"
#include "install/tree/activation.hpp"
#include "lockfiles/lock/strict.hpp"
#include "platforms/numerics.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>

namespace lockstep::deploy {
namespace {

constexpr std::string_view recipe_project = "/opt/lockstep-project";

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
    return fmt::format("{}/{}", recipe_project, path);
}

/// Shell commands, to run in the project's copy once the tarball is there.
std::vector<std::string> recipe_steps(const LockedTarget& target, const std::string& groups,
                                      const RecipeInputs& inputs) {
    const TargetSpec& spec = target.spec;
    const bool has_editable = std::ranges::any_of(
        target.packages, [&target](const auto& package) { return is_editable(target, package); });
    std::vector<std::string> steps = transformed(inputs.bare_folders, [](const auto& folder) {
        return "mkdir -p -- " + shell_quote(folder);
    });
    for (const auto& [path, linked] : inputs.links) {
        steps.push_back(fmt::format("ln -s -- {} {}", shell_quote(linked), shell_quote(path)));
    }
    steps.insert(
        steps.end(),
        {
            fmt::format("tar -xzf {} -C /usr/local --strip-components=1 --no-same-owner",
                        release_tarball(spec.facts.platform)),
            "export LOCKSTEP_CACHE_DIR=\"$PWD/.lockstep-cache\"",
            fmt::format(
                "/usr/local/bin/lockstep sync --frozen --compile{} --target {} --prefix {}{}",
                has_editable ? " --no-editable" : "", shell_quote(spec.name),
                shell_quote(default_image_prefix(spec)), groups.empty() ? "" : " " + groups),
            fmt::format("rm -rf \"$LOCKSTEP_CACHE_DIR\" {}", release_tarball(spec.facts.platform)),
        });
    return steps;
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
    const auto quoted =
        transformed(words, [](const std::string& word) { return Json(word).dump(); });
    return '[' + join(quoted, ", ") + ']';
}

std::string listing_notice(const RecipeInputs& inputs) {
    return inputs.package_files.empty() ? ""
                                        : "#\n# Local packages are copied file by file, so that no "
                                          "ignored file goes along.\n"
                                          "# Export this again when they gain or lose a file.\n";
}

struct DockerCopies {
    std::string stages; ///< come before the image's own
    std::string lines;
};

/// Each COPY makes a layer, and an image has at most about 125. More are gathered in stages.
DockerCopies docker_copies(const RecipeInputs& inputs) {
    constexpr std::size_t most_copies = 50;
    std::vector<std::string> lines;
    for (const std::string& path : inputs.paths) {
        lines.push_back(fmt::format("COPY {}\n", docker_list({path, in_recipe_project(path)})));
    }
    std::map<std::string, std::vector<std::string>> by_folder;
    for (const std::string& file : inputs.package_files) {
        by_folder[file.substr(0, file.rfind('/') + 1)].push_back(file);
    }
    for (auto& [folder, words] : by_folder) {
        words.push_back(in_recipe_project(folder));
        lines.push_back(fmt::format("COPY {}\n", docker_list(words)));
    }
    if (lines.size() <= most_copies) {
        return {.lines = join(lines, "")};
    }
    DockerCopies copies;
    for (std::size_t i = 0; i < lines.size(); ++i) {
        if (i % most_copies == 0) {
            copies.stages += fmt::format("\nFROM scratch AS files-{}\n", i / most_copies);
            copies.lines +=
                fmt::format("COPY --from=files-{0} {1} {1}\n", i / most_copies, recipe_project);
        }
        copies.stages += lines[i];
    }
    return copies;
}

constexpr std::string_view apptainer_activation = R"sh(
%environment
{host_variables}    # Apptainer brings back the host's value of an unset variable, and unsets an empty one.
    export{emptied}
    eval "$(/usr/local/bin/lockstep run --no-sync --prefix {prefix} \
        /bin/sh -c '{print}' || echo exit 125)"

%runscript
    [ $# -gt 0 ] || set -- {program}
    exec "$@"
)sh";

std::string emptied_variables(const LockedTarget& target) {
    VariableChanges changes = basic_changes({target, default_image_prefix(target.spec), {}}, {});
    if (is_strict(target.spec)) {
        for (const StrictVariable& pin : strict_pins(target)) {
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

std::string dockerfile(const LockedTarget& target, const std::string& groups,
                       const std::string& base, const fs::path& project, Reporter& reporter) {
    const TargetSpec& spec = target.spec;
    std::string from = recipe_base(spec, base);
    if (from.starts_with("docker://")) {
        from.erase(0, from.find("//") + 2);
    }
    if (!is_image_name(from)) {
        throw invalid_recipe_base(from);
    }
    const RecipeInputs inputs =
        recipe_inputs(target, project, release_tarball(spec.facts.platform), reporter);
    const std::string prefix = default_image_prefix(spec);
    // An ARG would stay in the image's history, and a build secret is mounted for one step only.
    std::string options;
    std::string mounts;
    std::vector<std::string> steps;
    for (const std::string& name : inputs.secrets) {
        options += fmt::format(" --secret id={0},env={0}", name);
        mounts += fmt::format("--mount=type=secret,id={},required=true ", name);
        steps.push_back(fmt::format("export {0}=\"$(cat /run/secrets/{0})\"", name));
    }
    std::ranges::move(recipe_steps(target, groups, inputs), std::back_inserter(steps));
    std::string text =
        recipe_heading(spec, fmt::format("docker build --platform linux/{}{} .",
                                         oci_architecture(spec.facts.platform), options));
    const DockerCopies copies = docker_copies(inputs);
    text += fmt::format("{}{}\nFROM {}\n\n", listing_notice(inputs), copies.stages, from);
    text += "# Set with `--build-arg`. The values stay in the image's history: give no password.\n"
            "ARG LOCKSTEP_MIRRORS\n";
    for (const std::string& name : inputs.variables) {
        text += inputs.secrets.contains(name) ? "" : fmt::format("ARG {}\n", name);
    }
    text += '\n' + copies.lines;
    text +=
        fmt::format("RUN {}cd {} \\\n && {}\n", mounts, recipe_project, join(steps, " \\\n && "));
    text += fmt::format(
        "\n# The entry point activates the environment. `docker exec` skips it, and gets only "
        "PATH.\n"
        "ENV PATH=\"{}/bin:$PATH\"\nENTRYPOINT {}\nCMD {}\n",
        prefix,
        docker_list({"/usr/local/bin/lockstep", "run", "--no-sync", "--prefix", prefix, "--"}),
        docker_list({target.python ? "python" : "sh"}));
    return text;
}

std::string apptainer_definition(const LockedTarget& target, const std::string& groups,
                                 const std::string& base, const fs::path& project,
                                 Reporter& reporter) {
    const TargetSpec& spec = target.spec;
    const std::string header = apptainer_header(recipe_base(spec, base));
    const RecipeInputs inputs =
        recipe_inputs(target, project, release_tarball(spec.facts.platform), reporter);
    std::string text = recipe_heading(spec, "apptainer build env.sif THIS-FILE");
    text += listing_notice(inputs);
    text += "#\n# To use mirrors, set APPTAINERENV_LOCKSTEP_MIRRORS.\n";
    for (const std::string& name : inputs.variables) {
        text += fmt::format("# The lock's addresses need APPTAINERENV_{}.\n", name);
    }
    text += fmt::format("\n{}\n%files\n", header);
    std::set<std::string> paths = inputs.paths;
    paths.insert(inputs.package_files.begin(), inputs.package_files.end());
    for (const std::string& path : paths) {
        text += fmt::format("    \"{}\" \"{}\"\n", path, in_recipe_project(path));
    }
    text += fmt::format("\n%post\n    cd {}\n    {}\n", recipe_project,
                        join(recipe_steps(target, groups, inputs), "\n    "));
    text += fmt::format(
        apptainer_activation, fmt::arg("host_variables", apptainer_host_variables(target)),
        fmt::arg("print", print_variables_code), fmt::arg("emptied", emptied_variables(target)),
        fmt::arg("prefix", shell_quote(default_image_prefix(spec))),
        fmt::arg("program", target.python ? "python" : "sh"));
    return text;
}

} // namespace lockstep::deploy
