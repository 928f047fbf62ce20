#include "project/environment/kernels.hpp"

#include "base/lists.hpp"
#include "base/os/process.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "project/environment/kernel_start.hpp"
#include "project/environment/use.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// A site's server does not read the shell's profile. Each of these names folders, and no secret.
constexpr std::array kernel_variables{"LOCKSTEP_CACHE_DIR", "LOCKSTEP_ENVS_DIR",
                                      "LOCKSTEP_SHARED_CACHES"};

/// The project's folder or, for an environment that came from a pack, its prefix.
fs::path kernel_owner(const EnvironmentChoice& choice, const Session& session) {
    const auto project = session.try_project();
    return project ? fs::canonical(project->directory()) : installed_prefix(choice, session).path();
}

std::string given_kernel_name(const std::string& typed) {
    if (!typed.empty() && (!is_word(typed, "._-") || typed.starts_with('.'))) {
        throw Error(ErrorCode::usage, fmt::format("`{}` cannot name a kernel", typed),
                    {"a name has only letters, digits, `-`, `_` and, after its start, `.`"},
                    "choose one such as `--name thesis-gpu`");
    }
    return to_lower(typed);
}

const FoundKernel* kernel_named(const std::vector<FoundKernel>& kernels, const std::string& name) {
    return first_where(kernels, [&](const FoundKernel& each) { return each.name == name; });
}

std::string how_to_delete_kernel(const FoundKernel& kernel) {
    return fmt::format("if you no longer need it, run `rm -r {}`",
                       shell_quote(kernel.folder.string()));
}

void check_is_own(const FoundKernel& kernel, const fs::path& owner, std::string_view verb,
                  const std::string& other_way) {
    if (kernel.project == owner.string() && !kernel.is_edited) {
        return;
    }
    const std::string cause = kernel.project.empty() ? "lockstep did not write it"
                              : kernel.is_edited
                                  ? "it has been edited since lockstep wrote it"
                                  : fmt::format("it belongs to the project `{}`", kernel.project);
    throw Error(ErrorCode::conflict, fmt::format("cannot {} the kernel `{}`", verb, kernel.name),
                {cause}, other_way + how_to_delete_kernel(kernel));
}

/// The name starts with `lockstep-`, so that a folder `pytorch` hides no kernel of the site's.
/// Where another project has that name, this one's path makes it unique.
void name_after_folder(Kernelspec& spec, const fs::path& owner,
                       const std::vector<FoundKernel>& kernels) {
    const std::string target = spec.target.empty() ? "" : " " + spec.target;
    std::string label = owner.filename().string() + target;
    spec.name = "lockstep-" + to_lower(label);
    std::ranges::replace_if(
        spec.name, [](char c) { return !is_alphanumeric(c) && c != '_' && c != '.'; }, '-');
    const std::string unique = spec.name + '-' + Sha256::of(owner.string()).hex().substr(0, 6);
    const FoundKernel* namesake = kernel_named(kernels, spec.name);
    if (kernel_named(kernels, unique) != nullptr ||
        (namesake != nullptr && namesake->project != spec.project)) {
        spec.name = unique;
        label = (owner.parent_path().filename() / label).string();
    }
    spec.display_name = label + " (lockstep)";
}

/// The path on PATH if that leads to this program, since a symlink there outlives an upgrade.
std::string lasting_program_path(const Variables& variables) {
    std::error_code absent;
    const fs::path found = find_program("lockstep", variables).value_or("");
    return found.is_absolute() && fs::equivalent(found, program_path(), absent) ? found
                                                                                : program_path();
}

std::vector<std::string> kernel_command_line(const EnvironmentChoice& choice, const fs::path& owner,
                                             const Session& session) {
    std::vector<std::string> words{lasting_program_path(session.variables), "kernel", "--start"};
    const auto add = [&words](const char* option, const std::string& value) {
        if (!value.empty()) {
            words.insert(words.end(), {option, value});
        }
    };
    const bool has_project = session.try_project().has_value();
    add("--project", has_project ? owner.string() : "");
    add("--target", session.target());
    add("--prefix", !has_project            ? owner.string()
                    : choice.prefix.empty() ? ""
                                            : Prefix::containing(choice.prefix).path().string());
    const std::string groups = choice.groups.options();
    for (const std::string_view word : split_words(groups)) {
        words.emplace_back(word);
    }
    for (const auto& [flag, is_given] :
         {std::pair{"--locked", choice.trust.locked}, std::pair{"--frozen", choice.trust.frozen},
          std::pair{"--no-sync", choice.no_sync || !has_project},
          std::pair{"--offline", session.offline}, std::pair{"--no-config", session.no_config},
          std::pair{"--no-build", session.no_build}}) {
        if (is_given) {
            words.emplace_back(flag);
        }
    }
    words.insert(words.end(), {"--", "-f", "{connection_file}"});
    return words;
}

std::string way_to_ipykernel(const Environment& environment, const EnvironmentChoice& choice,
                             const Session& session) {
    const auto project = session.try_project();
    const std::string& target = environment.target.spec.name;
    const auto lock = project ? project->read_one_section(target) : std::nullopt;
    const LockedTarget* whole = lock ? lock->find(target) : nullptr;
    if (whole == nullptr) {
        return "run `lockstep add --dev ipykernel`";
    }
    if (const auto group = group_with(*whole, "ipykernel");
        group && (*group != "dev" || !choice.groups.no_dev)) {
        GroupChoice wider = choice.groups;
        wider.named.push_back(*group);
        const std::string command = "kernel " + wider.options();
        return fmt::format("run `{}`",
                           command_for_same_environment(command, choice.prefix, session));
    }
    const bool skips_dev =
        choice.groups.no_dev ||
        (whole->spec.groups.contains("dev") && !environment.target.spec.groups.contains("dev"));
    return skips_dev ? "run `lockstep add ipykernel`" : "run `lockstep add --dev ipykernel`";
}

} // namespace

RegisteredKernel register_kernel(const KernelOptions& options, const Session& session) {
    const fs::path owner = kernel_owner(options.choice, session);
    const fs::path folder = kernels_folder(session.variables);
    const std::vector<FoundKernel> kernels = find_kernels(folder);
    Kernelspec spec{.name = given_kernel_name(options.name),
                    .display_name = options.name + " (lockstep)",
                    .command = kernel_command_line(options.choice, owner, session),
                    .project = owner.string(),
                    .target = session.target()};
    if (spec.name.empty()) {
        name_after_folder(spec, owner, kernels);
    }
    if (const FoundKernel* earlier = kernel_named(kernels, spec.name)) {
        check_is_own(*earlier, owner, "replace", "choose another name with `--name NAME`\n");
    }
    for (const char* name : kernel_variables) {
        if (const std::string value = variable(session.variables, name); value.starts_with('/')) {
            spec.variables[name] = value;
        }
    }
    const std::string text = render_kernelspec(spec);
    const Environment environment = ready_environment(options.choice, session);
    if (!holds_ipykernel(environment.target)) {
        throw Error(ErrorCode::not_found, "the environment has no `ipykernel`",
                    {"Jupyter needs it to run a notebook's cells"},
                    way_to_ipykernel(environment, options.choice, session));
    }
    RegisteredKernel registered{spec, folder / spec.name};
    if (!session.dry_run) {
        write_kernelspec(registered.folder, text);
    }
    return registered;
}

std::vector<FoundKernel> remove_kernels(const KernelOptions& options, const Session& session) {
    const std::string name = given_kernel_name(options.name);
    const fs::path owner = kernel_owner(options.choice, session);
    const std::string target = session.named_target();
    std::vector<FoundKernel> kernels = find_kernels(kernels_folder(session.variables));
    std::erase_if(kernels, [&](const FoundKernel& each) {
        return name.empty()
                   ? each.project != owner.string() || (!target.empty() && each.target != target)
                   : each.name != name;
    });
    if (name.empty()) {
        std::erase_if(kernels, [&](const FoundKernel& each) {
            if (each.is_edited) {
                session.reporter.warning(
                    fmt::format("the kernel `{}` stays, since it has been edited", each.name),
                    how_to_delete_kernel(each));
            }
            return each.is_edited;
        });
    }
    for (const FoundKernel& kernel : kernels) {
        check_is_own(kernel, owner, "remove", "");
    }
    if (!session.dry_run) {
        for (const FoundKernel& kernel : kernels) {
            remove_kernelspec(kernel.folder);
        }
    }
    return kernels;
}

} // namespace lockstep
