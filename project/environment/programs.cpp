#include "project/environment/programs.hpp"

#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/os/file_system.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "deploy/image/container.hpp"
#include "deploy/image/mount.hpp"
#include "deploy/pack/program.hpp"
#include "platforms/numerics.hpp"
#include "project/environment/on_node.hpp"
#include "project/environment/outside_tools.hpp"
#include "project/environment/ranks.hpp"

#include <fmt/format.h>
#include <fstream>

namespace lockstep {
namespace {

/// Tells a restarted command that it is in the container.
constexpr const char* inside_image_variable = "LOCKSTEP_INSIDE_IMAGE";

[[noreturn]] void restart_in_container(const fs::path& image, const Session& session,
                                       const std::vector<fs::path>& files) {
    std::vector<fs::path> shown = deploy::own_program_paths();
    for (const fs::path& file : files) {
        if (!file.empty()) {
            shown.push_back(fs::absolute(file).parent_path());
        }
    }
    std::vector<std::string> words =
        deploy::container_launcher(image.string(), shown, session.variables);
    words.push_back(program_path());
    std::ifstream own_words("/proc/self/cmdline");
    std::string word;
    for (std::getline(own_words, word, '\0'); std::getline(own_words, word, '\0');) {
        words.push_back(word);
    }
    Variables variables = without_active_environment(session.variables);
    variables.erase("LOCKSTEP_ENVIRONMENT");
    variables[inside_image_variable] = "1";
    session.reporter.detail(fmt::format("running `{}`", join(words, " ")));
    replace_process(words, variables);
}

EnteredEnvironment open_container(const fs::path& image, const Session& session) {
    Variables variables = session.variables;
    variables.erase(inside_image_variable);
    const std::string prefix = variable(variables, "LOCKSTEP_ENVIRONMENT");
    if (prefix.empty()) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("`{}` holds no environment of lockstep's", image.string()), {},
                    "make one with `lockstep image --format sif`");
    }
    Environment environment = open_environment(Prefix::containing(prefix), session);
    if (const TargetSpec& spec = environment.target.spec;
        spec.environment.numerics == Numerics::strict) {
        for (const StrictVariable& pin : strict_numerics(spec.facts)) {
            variables.erase(pin.variable);
        }
    }
    return {std::move(environment), std::move(variables)};
}

std::string hint_for(const std::string& program, const Environment& environment) {
    if (program.ends_with(".py")) {
        return fmt::format("to run a script, write `lockstep run python {}`", shell_quote(program));
    }
    if (const auto near = nearest(program, names_in(environment.folder / "bin"))) {
        return fmt::format("did you mean `{}`?", *near);
    }
    return program.find('/') == std::string::npos
               ? "if a package provides it, add that with `lockstep add`"
               : "";
}

/// Gives the failure if the program cannot be started, and throws if lockstep refuses to.
Error start_in(const Environment& environment, const std::vector<std::string>& command,
               const Session& session) {
    const auto [variables, gap] =
        with_rank_variables(with_changes(session.variables, activate(environment, session)),
                            command, environment.target.packages);
    if (gap && installer_of(environment.target.packages, "torch") != nullptr) {
        session.reporter.report(*gap);
    }
    refuse_other_pythons_tool(command, environment.folder, variables);
    const Start start =
        staged({command, find_command(command[0], environment.folder, variables), variables},
               environment, session);
    check_interrupt();
    try {
        replace_process(start.command, start.variables, start.program);
    } catch (const Error& error) {
        return error.with_hint(hint_for(command[0], environment));
    }
}

/// Whether a program may have failed to start because of a loss since the daily look.
bool may_be_purged(const Environment& environment, const EnvironmentChoice& choice) {
    return choice.image.empty() && !choice.no_sync && is_shared_file_system(environment.folder);
}

} // namespace

deploy::ImageFormat used_image_format(const EnvironmentChoice& choice) {
    if (!choice.prefix.empty()) {
        throw Error(ErrorCode::usage, "`--prefix` does not go with `--image`",
                    {"an image is used at the path that it was made for"});
    }
    const fs::path& image = choice.image;
    const auto format = deploy::image_format_of(image);
    if (!format || format == deploy::ImageFormat::oci) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("`{}` is neither a squashfs nor a SIF file", image.string()), {},
                    format
                        ? "an OCI archive is for `docker load` or `podman load`; to run it here, "
                          "make the image with `--format sif`"
                        : "make one with `lockstep image`");
    }
    return *format;
}

std::string planned_place(const EnvironmentChoice& choice, const Session& session) {
    if (choice.image.empty()) {
        const Environment environment = ready_environment(choice, session);
        return shown_path(environment.aside ? environment.folder : environment.prefix);
    }
    used_image_format(choice);
    return choice.image.string();
}

EnteredEnvironment enter_environment(const EnvironmentChoice& choice, const Session& session,
                                     const std::vector<fs::path>& files) {
    const fs::path& image = choice.image;
    if (image.empty()) {
        return {unpacked(use_environment(choice, session), session), session.variables};
    }
    const bool inside = session.variables.contains(inside_image_variable);
    if (!inside && used_image_format(choice) == deploy::ImageFormat::sif) {
        restart_in_container(image, session, files);
    }
    EnteredEnvironment entered =
        inside
            ? open_container(image, session)
            : EnteredEnvironment{open_environment(Prefix(deploy::mount_image(
                                                      image, session.variables, session.reporter)),
                                                  session),
                                 session.variables};
    const TargetSpec& built = entered.environment.target.spec;
    if (!session.named_targets.empty() && session.target() != built.name) {
        throw Error(ErrorCode::usage, fmt::format("`{}` holds target `{}`, not `{}`",
                                                  image.string(), built.name, session.target()));
    }
    if (chosen_groups(built, choice.groups) != built.default_groups) {
        throw Error(ErrorCode::usage, "the groups of an image are chosen when it is made", {},
                    "give the options to `lockstep image`");
    }
    check_can_start(built, session.variables);
    return entered;
}

Error run_in_environment(const EnvironmentChoice& choice, const std::vector<std::string>& command,
                         const Session& session) {
    if (!choice.image.empty() && used_image_format(choice) == deploy::ImageFormat::sif) {
        // The container activates its environment itself.
        auto words = deploy::container_launcher(choice.image, {}, session.variables);
        words.insert(words.end(), command.begin(), command.end());
        replace_process(words, with_rank_variables(session.variables, command, {}).variables);
    }
    EnvironmentChoice hurried = choice;
    hurried.looks_daily = true;
    Environment environment = enter_environment(hurried, session).environment;
    try {
        Error failure = start_in(environment, command, session);
        if (!may_be_purged(environment, choice)) {
            return failure;
        }
    } catch (const Error&) {
        if (!may_be_purged(environment, choice)) {
            throw;
        }
    }
    environment = unpacked(use_environment(choice, session), session);
    return start_in(environment, command, session);
}

} // namespace lockstep
