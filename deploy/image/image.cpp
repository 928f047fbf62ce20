#include "deploy/image/image.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/drafts.hpp"
#include "base/text.hpp"
#include "deploy/image/defaults.hpp"
#include "deploy/image/oci.hpp"
#include "deploy/image/tools.hpp"
#include "deploy/pack/index.hpp"
#include "install/build/shipping.hpp"
#include "install/build/source_tree.hpp"
#include "lockfiles/lock/secrets.hpp"
#include "lockfiles/spec/site.hpp"

#include <algorithm>
#include <cerrno>
#include <fmt/format.h>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

void check_image_target(const LockedTarget& target) {
    const TargetSpec& spec = target.spec;
    require_linux_target(spec);
    const auto refusal = [&spec](const std::string& cause, const std::string& hint) {
        return Error(ErrorCode::unsupported,
                     fmt::format("cannot make an image of target `{}`", spec.name), {cause}, hint);
    };
    if (spec.interpreter == Interpreter::system) {
        throw refusal("it uses this machine's Python, which would not be in the image",
                      "remove `interpreter = \"system\"`, or build on an image that has Python: "
                      "`lockstep export --format apptainer`");
    }
}

void check_image_prefix(const fs::path& prefix) {
    const std::string text = prefix.string();
    if (!prefix.is_absolute() || !prefix.has_filename() || prefix != prefix.lexically_normal() ||
        text.find(':') != std::string::npos || text.find("/.wh.") != std::string::npos ||
        !survives_apptainer(text)) {
        throw Error(
            ErrorCode::usage, fmt::format("`{}` cannot be an image's prefix", text), {},
            "name an absolute path without `:`, `$` or quotes, such as `/opt/lockstep/env`");
    }
}

void check_image_output(const fs::path& out) {
    const fs::file_status status = fs::status(out);
    const bool replaceable = !fs::exists(status) || fs::is_regular_file(status);
    if (!replaceable || ::access(fs::absolute(out).parent_path().c_str(), W_OK) != 0) {
        const std::string summary = fmt::format("cannot write `{}`", out.string());
        throw(replaceable ? system_failure(summary, errno)
                          : Error(ErrorCode::usage, summary, {"it is not a plain file"}))
            .with_hint("name another file with `--out`");
    }
}

void check_image_base(const ImageRequest& request) {
    const TargetSpec& spec = request.tree.target.spec;
    if (request.format == ImageFormat::squashfs) {
        if (!request.base.empty()) {
            throw Error(ErrorCode::usage, "`--base` does not apply to a squashfs image",
                        {"it holds only the environment, and uses the host's system"});
        }
    } else if (request.base.empty()) {
        throw Error(ErrorCode::usage, "a container image needs a base image",
                    {"that gives the environment its glibc and a shell"}, base_image_hint(spec));
    } else if (std::error_code absent; fs::equivalent(request.base, request.out, absent)) {
        throw Error(ErrorCode::usage, fmt::format("`{}` is the base image", request.out.string()),
                    {}, "name another file with `--out`");
    } else if (!fs::exists(request.base)) {
        throw Error(ErrorCode::not_found,
                    fmt::format("there is no base image at `{}`", request.base.string()),
                    {"`--base` names a local file or folder; lockstep contacts no registry"},
                    base_image_hint(spec));
    }
}

void check_base_serves(const BaseImage& base, const ImageStartup& startup,
                       const LockedTarget& target, Reporter& reporter) {
    if (startup.needs_launcher() && !base.has_shell) {
        throw Error(ErrorCode::unsupported, "the base image has no `/bin/sh`",
                    {"activating this environment needs a shell"}, base_image_hint(target.spec));
    }
    if (std::ranges::any_of(target.packages,
                            [](const auto& each) { return each.name == "poptorch"; })) {
        reporter.warning("the Poplar SDK is not put into the image, nor enabled there",
                         "use a base image whose variables enable it, or a squashfs image");
    }
}

} // namespace

std::optional<ImageFormat> image_format_of(const fs::path& file) {
    std::string start = read_part(File::open_to_read(file), 0, tar_block);
    start.resize(tar_block);
    if (start.starts_with("hsqs")) {
        return ImageFormat::squashfs;
    }
    if (start.substr(32).starts_with("SIF_MAGIC")) {
        return ImageFormat::sif;
    }
    const bool is_oci =
        start.substr(257).starts_with("ustar") && !start.starts_with(pack_index_name);
    return is_oci ? std::optional(ImageFormat::oci) : std::nullopt;
}

void check_image_request(const ImageRequest& request, const Variables& variables) {
    check_image_target(request.tree.target);
    reject_secrets_in_lock(request.tree.target, "an image");
    if (request.format != ImageFormat::squashfs) {
        reject_site_software(
            request.tree.target.spec, "a container",
            "`--format squashfs` makes an image that `lockstep run --image` uses with it");
    }
    check_image_prefix(request.tree.prefix);
    check_image_output(request.out);
    check_image_base(request);
    if (request.format != ImageFormat::oci && !request.tag.empty()) {
        throw Error(ErrorCode::usage, "`--tag` applies only to `--format oci`");
    }
    image_tag(request.tag, request.tree.target.spec);
    if (request.format == ImageFormat::squashfs) {
        find_mksquashfs(variables);
    } else if (request.format == ImageFormat::sif) {
        find_apptainer("making a SIF file", variables);
    }
}

ImageSummary write_image(const ImageRequest& request, const PackageSupply& supply) {
    const LockedTarget target = without_editables(request.tree.target);
    const TreeRequest tree{target, request.tree.prefix, request.tree.options};
    const fs::path out = fs::weakly_canonical(fs::absolute(request.out));
    const AtomicFolder draft(new_draft_in(out.parent_path()));
    const TemporaryDirectory scratch(draft.draft());
    std::optional<BaseImage> base;
    if (request.format != ImageFormat::squashfs) {
        const Progress progress(supply.reporter, "reading the base image", 0,
                                Reporter::Unit::items);
        base = read_base_image(request.base, tree, scratch.path(), supply.reporter);
    }
    ImageContents contents(tree, supply);
    const ImageStartup startup(target, contents.plan());
    contents.add_own_file(image_launcher_name, startup.launcher(), true);

    ImageSummary summary{.digest = contents.digest(), .files = contents.file_count()};
    const fs::path made = scratch.path() / "image";
    if (base) {
        check_base_serves(*base, startup, target, supply.reporter);
        OciImage image{*base, contents, startup, target, image_tag(request.tag, target.spec)};
        if (request.format == ImageFormat::oci) {
            summary.tag = image.tag;
            summary.layers = write_oci_archive(image, made, supply.reporter);
        } else {
            image.compressed = false;
            write_oci_archive(image, scratch.path() / "oci.tar", supply.reporter);
            convert_to_sif(scratch.path() / "oci.tar", made, supply.variables, supply.reporter);
        }
    } else {
        write_squashfs(contents, made, supply.variables, supply.reporter);
    }
    summary.sha256 = Sha256::of_file(made);
    summary.bytes = fs::file_size(made);
    check_interrupt();
    commit_file(File::open_to_read(made), made, out, Durability::durable);
    return summary;
}

} // namespace lockstep::deploy
