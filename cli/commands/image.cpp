#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/sync.hpp"
#include "project/share/imaging.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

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

using deploy::ImageFormat;

struct ImageArguments : ImageOptions {
    std::string format_name;
};

void report_image(Console& console, const ImageOptions& request,
                  const deploy::ImageSummary& summary, const std::string& contents) {
    console.end();
    console.status(fmt::format("Wrote `{}` ({}) in {}: {}", request.out.string(),
                               format_size(summary.bytes), console.elapsed(), contents));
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

int run_image(Invocation& invocation, ImageArguments& options) {
    options.format = options.format_name == "oci"   ? ImageFormat::oci
                     : options.format_name == "sif" ? ImageFormat::sif
                                                    : ImageFormat::squashfs;
    const ImageOutcome outcome = image_project(options, invocation);
    Console& console = invocation.console;
    const std::string contents =
        fmt::format("{} of target `{}`, at `{}`", count_of(outcome.packages, "package"),
                    outcome.target, outcome.prefix.string());
    Json facts = Json::Object{{"format", options.format_name},
                              {"path", fs::absolute(options.out).lexically_normal().string()},
                              {"target", outcome.target},
                              {"prefix", outcome.prefix.string()},
                              {"packages", outcome.packages},
                              {"dry_run", invocation.dry_run}};
    if (outcome.image) {
        report_image(console, options, *outcome.image, contents);
        add_image_facts(*outcome.image, facts);
    } else {
        console.status(fmt::format("Would write `{}`: {}", options.out.string(), contents));
        console.status_line(
            downloads_in_words(outcome.uncached_packages, outcome.uncached_bytes, true),
            Console::Style::dim);
    }
    console.print_json(facts);
    return exit_done;
}

} // namespace

Command image_command() {
    const auto o = std::make_shared<ImageArguments>();
    return {
        .name = "image",
        .summary = "Write the environment as a container or a squashfs file",
        .details = image_details,
        .options = joined(
            {{required({"--format",
                        &o->format_name,
                        "the kind of image",
                        "FORMAT",
                        {"oci", "sif", "squashfs"}}),
              required({"-o,--out", &o->out, "the file to write", "FILE"}),
              {"--base", &o->base,
               "for a container: an OCI or Docker archive, an OCI layout or a root folder", "PATH"},
              {"--prefix", &o->prefix,
               "the environment's path in the image, instead of /opt/lockstep/TARGET", "DIR"},
              {"--tag", &o->tag, "what an OCI image is called, instead of lockstep:TARGET", "NAME"},
              {"--slim", &o->slim, "leave out headers, static libraries, tests and terminfo"},
              {"--no-compile", &o->no_compile,
               "add no bytecode, as for a target that this machine cannot run"}},
             trust_options(o->trust),
             group_options(o->groups)}),
        .run = runs(run_image, o)};
}

} // namespace lockstep::cli
