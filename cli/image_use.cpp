#include "cli/image_use.hpp"

#include "base/program.hpp"
#include "base/text.hpp"
#include "deploy/image/container.hpp"
#include "deploy/image/mount.hpp"
#include "platforms/numerics.hpp"
#include "platforms/probe/host.hpp"

#include <fmt/format.h>
#include <fstream>

namespace lockstep::cli {
namespace {

/// Tells a restarted command that it is in the container.
constexpr const char* inside_image_variable = "LOCKSTEP_INSIDE_IMAGE";

[[noreturn]] void restart_in_container(const Invocation& invocation,
                                       const std::vector<fs::path>& files) {
    std::vector<fs::path> shown = deploy::own_program_paths();
    for (const fs::path& file : files) {
        if (!file.empty()) {
            shown.push_back(fs::absolute(file).parent_path());
        }
    }
    std::vector<std::string> words =
        deploy::container_launcher(invocation.value("--image"), shown, invocation.variables);
    words.push_back(program_path());
    std::ifstream own_words("/proc/self/cmdline");
    std::string word;
    for (std::getline(own_words, word, '\0'); std::getline(own_words, word, '\0');) {
        words.push_back(word);
    }
    Variables variables = without_active_environment(invocation.variables);
    variables.erase("LOCKSTEP_ENVIRONMENT");
    variables[inside_image_variable] = "1";
    invocation.console().detail(fmt::format("running `{}`", join(words, " ")));
    replace_process(words, variables);
}

EnteredImage open_container(const Invocation& invocation) {
    Variables variables = invocation.variables;
    variables.erase(inside_image_variable);
    const std::string prefix = variable(variables, "LOCKSTEP_ENVIRONMENT");
    if (prefix.empty()) {
        throw Error(
            ErrorCode::invalid_input,
            fmt::format("`{}` holds no environment of lockstep's", invocation.value("--image")), {},
            "make one with `lockstep image --format sif`");
    }
    Environment environment = open_environment(Prefix::containing(prefix));
    if (const TargetSpec& spec = environment.target.spec;
        spec.environment.numerics == Numerics::strict) {
        for (const NumericsPin& pin : strict_numerics(spec.facts)) {
            variables.erase(pin.variable);
        }
    }
    return {std::move(environment), std::move(variables)};
}

void check_image_fits(const TargetSpec& built, const Invocation& invocation) {
    if (invocation.has("--target") && invocation.target() != built.name) {
        throw Error(ErrorCode::usage,
                    fmt::format("`{}` holds target `{}`, not `{}`", invocation.value("--image"),
                                built.name, invocation.target()));
    }
    // A missing accelerator is no obstacle, and asking for it can take a second.
    TargetSpec spec = built;
    spec.facts = {
        .platform = built.facts.platform, .glibc = built.facts.glibc, .cpu = built.facts.cpu};
    check_installable(spec, HostProbe(invocation.variables));
}

} // namespace

Option image_option() {
    return {"--image", "use this squashfs or SIF file from `lockstep image`, and no project",
            Option::Takes::one, "FILE"};
}

deploy::ImageFormat used_image_format(const Invocation& invocation) {
    if (invocation.has("--prefix")) {
        throw Error(ErrorCode::usage, "`--prefix` does not go with `--image`",
                    {"an image is used at the path that it was made for"});
    }
    const fs::path image = required_path(invocation, "--image");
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

EnteredImage enter_image(Invocation& invocation, const std::vector<fs::path>& files) {
    const bool inside = invocation.variables.contains(inside_image_variable);
    if (!inside && used_image_format(invocation) == deploy::ImageFormat::sif) {
        restart_in_container(invocation, files);
    }
    const auto mounted = [&invocation] {
        const Prefix prefix(deploy::mount_image(invocation.value("--image"), invocation.variables));
        return EnteredImage{open_environment(prefix), invocation.variables};
    };
    EnteredImage entered = inside ? open_container(invocation) : mounted();
    check_image_fits(entered.environment.target.spec, invocation);
    return entered;
}

} // namespace lockstep::cli
