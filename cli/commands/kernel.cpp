#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "project/environment/kernel_start.hpp"
#include "project/environment/kernels.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* kernel_details =
    R"(Every Jupyter that you start then offers the project as a kernel, also a site's JupyterHub or
OnDemand. At each start the kernel syncs if that is needed and gets the variables of `lockstep run`,
so it sees a new package after `add` and a restart. It keeps the options that you give here.

Examples:
  lockstep add --dev ipykernel && lockstep kernel
  lockstep kernel --target gpu --name thesis-gpu
  lockstep kernel --remove                          all of this project's kernels)";

struct KernelCommandOptions {
    KernelOptions kernel;
    bool remove = false;
    bool start = false;
    std::vector<std::string> arguments;
};

void run_registration(Invocation& invocation, const KernelOptions& options) {
    const auto [spec, folder] = register_kernel(options, invocation);
    invocation.console.status(fmt::format("{} the kernel `{}` in `{}`",
                                          invocation.dry_run ? "Would register" : "Registered",
                                          spec.name, folder.parent_path().string()));
    if (!invocation.dry_run) {
        invocation.console.status_line(
            fmt::format("choose \"{}\" in Jupyter or your editor", spec.display_name));
    }
    invocation.console.print_json(Json::Object{{"name", spec.name},
                                               {"display_name", spec.display_name},
                                               {"path", folder.string()},
                                               {"argv", spec.command},
                                               {"dry_run", invocation.dry_run}});
}

void run_removal(Invocation& invocation, const KernelOptions& options) {
    std::vector<std::string> names;
    for (const FoundKernel& kernel : remove_kernels(options, invocation)) {
        names.push_back(kernel.name);
        invocation.console.status(fmt::format(
            "{} the kernel `{}`", invocation.dry_run ? "Would remove" : "Removed", kernel.name));
    }
    if (names.empty()) {
        invocation.console.status("Found no kernel to remove");
    }
    invocation.console.print_json(
        Json::Object{{"removed", names}, {"dry_run", invocation.dry_run}});
}

int run_kernel(Invocation& invocation, const KernelCommandOptions& options) {
    if (options.start) {
        if (options.remove || invocation.dry_run) {
            throw Error(ErrorCode::usage, "`--start` goes with neither `--remove` nor `--dry-run`");
        }
        start_kernel(options.kernel.choice, options.arguments, invocation);
    }
    if (!options.arguments.empty()) {
        const std::string word = shell_quote(options.arguments[0]);
        throw Error(ErrorCode::usage, fmt::format("unexpected argument `{}`", word), {},
                    fmt::format("to name the kernel, write `--name {}`", word));
    }
    if (options.remove) {
        run_removal(invocation, options.kernel);
    } else {
        run_registration(invocation, options.kernel);
    }
    return exit_done;
}

} // namespace

Command kernel_command() {
    const auto o = std::make_shared<KernelCommandOptions>();
    return {
        .name = "kernel",
        .summary = "Register the project as a Jupyter kernel",
        .details = kernel_details,
        .options = joined(
            {{{"--name", &o->kernel.name, "the kernel's name, instead of lockstep-FOLDER", "NAME"},
              {"--remove", &o->remove, "take the kernel out of Jupyter's list"}},
             use_options(o->kernel.choice),
             group_options(o->kernel.choice.groups),
             {{"--start", &o->start, "start the kernel, as Jupyter does"},
              rest({"ARG", &o->arguments, "with --start, the arguments for ipykernel"})}}),
        .run = runs(run_kernel, o)};
}

} // namespace lockstep::cli
