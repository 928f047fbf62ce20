#include "deploy/image/image.hpp"

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/environments.hpp"
#include "cli/out_file.hpp"
#include "deploy/image/defaults.hpp"
#include "install/store/maintenance.hpp"
#include "project/sync_target.hpp"
#include "project/target_sources.hpp"

#include "project/locked_fields.hpp"
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using deploy::ImageFormat;

constexpr const char* image_details =
    R"(Writes a target's environment, with bytecode and activation, as one file. Needs no root and no
Docker. A container goes on a base image, which you fetch once; leave out `--base` to see how.

  squashfs   only the environment, for `lockstep run --image`; needs mksquashfs
  sif        a container for Apptainer or Singularity; needs one of them
  oci        a container for Docker, Podman or a registry, with a layer for each large package

Examples:
  lockstep image --format squashfs --out env.sqfs
  lockstep run --image env.sqfs python train.py
  lockstep image --format sif --base base.tar --out env.sif --target gpu
  lockstep image --format oci --base base.tar --out env.tar --slim --tag my-lab/torch:2.10)";

fs::path image_prefix(const Invocation& invocation, const TargetSpec& spec) {
    if (!invocation.has("--prefix")) {
        return deploy::default_image_prefix(spec);
    }
    const fs::path prefix = required_path(invocation, "--prefix").lexically_normal();
    return prefix.has_filename() ? prefix : prefix.parent_path();
}

deploy::ImageRequest image_request(const Invocation& invocation, const LockedTarget& target) {
    const std::string format = invocation.value("--format");
    // GCC destroys an aggregate in bare braces twice if a later member throws.
    return {.tree = TreeRequest{target,
                                image_prefix(invocation, target.spec),
                                {.compile = !invocation.has("--no-compile"),
                                 .slim = invocation.has("--slim")}},
            .format = format == "oci"   ? ImageFormat::oci
                      : format == "sif" ? ImageFormat::sif
                                        : ImageFormat::squashfs,
            .out = out_file(invocation),
            .base = invocation.has("--base") ? required_path(invocation, "--base") : "",
            .tag = invocation.value("--tag")};
}

void report_image(Console& console, const deploy::ImageRequest& request,
                  const deploy::ImageSummary& summary) {
    const LockedTarget& target = request.tree.target;
    console.end();
    console.status(fmt::format("Wrote `{}` ({}) in {}: {} of target `{}`, at `{}`",
                               request.out.string(), format_size(summary.bytes), console.elapsed(),
                               count_of(target.packages.size(), "package"), target.spec.name,
                               request.tree.prefix.string()));
    for (const deploy::ImageLayer& layer : summary.layers) {
        console.detail(fmt::format(
            "layer {} ({}): {}", layer.sha256.hex().substr(0, 12), format_size(layer.bytes),
            layer.packages.empty() ? "lockstep's own files" : join(layer.packages, ", ")));
    }
    const std::string out = shell_quote(request.out.string());
    const std::string use =
        request.format == ImageFormat::oci
            ? fmt::format("docker load -i {} && docker run -it {}", out, summary.tag)
            : fmt::format("lockstep run --image {} python", out);
    console.status_line(
        fmt::format("{} inside; to use it: {}", count_of(summary.files, "file"), use),
        Console::Style::dim);
}

void add_image_facts(const deploy::ImageSummary& summary, Json& facts) {
    Json::Array layers;
    for (const deploy::ImageLayer& layer : summary.layers) {
        layers.emplace_back(Json::Object{
            {"sha256", layer.sha256.hex()}, {"bytes", layer.bytes}, {"packages", layer.packages}});
    }
    facts.set("sha256", summary.sha256.hex()).set("bytes", summary.bytes);
    facts.set("digest", summary.digest.hex()).set("files", summary.files);
    facts.set("tag", summary.tag.empty() ? Json() : Json(summary.tag)).set("layers", layers);
}

void plan_image(Invocation& invocation, const deploy::ImageRequest& request) {
    const LockedTarget& target = request.tree.target;
    const auto missing = uncached_packages(invocation.cache(), target);
    std::uint64_t bytes = 0;
    for (const LockedPackage* package : missing) {
        bytes += file_or_blank(*package).size;
    }
    invocation.console().status(fmt::format("Would write `{}`: {} of target `{}`, at `{}`",
                                            request.out.string(),
                                            count_of(target.packages.size(), "package"),
                                            target.spec.name, request.tree.prefix.string()));
    invocation.console().status_line(downloads_in_words(missing.size(), bytes, true),
                                     Console::Style::dim);
}

int run_image(Invocation& invocation) {
    const Project project = Project::find(fs::current_path());
    EnvironmentChoice choice = environment_choice(invocation);
    choice.frozen = choice.frozen || !fs::exists(project.manifest_path());
    const ChosenTarget chosen =
        choose_locked_target(project, choice, invocation.dry_run, invocation);
    const LockedTarget& target = chosen.target;
    const deploy::ImageRequest request = image_request(invocation, target);
    check_image_request(request, invocation.variables);
    Json facts = Json::Object{{"format", invocation.value("--format")},
                              {"path", fs::absolute(request.out).lexically_normal().string()},
                              {"target", target.spec.name},
                              {"prefix", request.tree.prefix.string()},
                              {"packages", target.packages.size()},
                              {"dry_run", invocation.dry_run}};
    if (invocation.dry_run) {
        plan_image(invocation, request);
    } else {
        PackageSources& sources =
            target_sources(invocation.fetcher(), target.spec, project.directory());
        const deploy::ImageSummary summary =
            write_image(request, invocation.supply(sources, std::nullopt));
        report_image(invocation.console(), request, summary);
        add_image_facts(summary, facts);
    }
    if (invocation.json()) {
        invocation.console().print_json(facts);
    }
    return exit_done;
}

} // namespace

Command image_command() {
    std::vector<Option> options{
        {"--format",
         "the kind of image",
         Option::Takes::one,
         "FORMAT",
         {"oci", "sif", "squashfs"},
         true},
        {"-o,--out", "the file to write", Option::Takes::one, "FILE", {}, true},
        {"--base", "for a container: an OCI or Docker archive, an OCI layout or a root folder",
         Option::Takes::one, "PATH"},
        {"--prefix", "the environment's path in the image, instead of /opt/lockstep/TARGET",
         Option::Takes::one, "DIR"},
        {"--tag", "what an OCI image is called, instead of lockstep:TARGET", Option::Takes::one,
         "NAME"},
        {"--slim", "leave out headers, static libraries, tests and terminfo"},
        {"--no-compile", "add no bytecode, as for a target that this machine cannot run"},
    };
    for (Option& option : environment_options()) {
        if (option.name != "--prefix") {
            options.push_back(std::move(option));
        }
    }
    return {.name = "image",
            .summary = "Write the environment as a container or a squashfs file",
            .details = image_details,
            .options = options,
            .run = run_image};
}

} // namespace lockstep::cli
