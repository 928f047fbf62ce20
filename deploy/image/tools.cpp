#include "deploy/image/tools.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/workers.hpp"
#include "deploy/image/helper.hpp"
#include "install/store/progress.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

/// Each of these would change what mksquashfs writes. The first changes files' times, after which
/// Python distrusts the bytecode that conda packages ship.
Variables without_squashfs_settings(Variables variables) {
    variables.erase("SOURCE_DATE_EPOCH");
    variables.erase("SQFS_CMDLINE");
    return variables;
}

Error image_tool_failure(const std::string& tool, int status, const std::string& printed,
                         const std::string& hint) {
    std::vector<std::string> causes{fmt::format("it ended with status {}", status)};
    if (!printed.empty()) {
        causes.push_back(printed);
    }
    const std::string lower = to_lower(printed);
    const bool full = lower.find("no space left") != std::string::npos ||
                      lower.find("quota exceeded") != std::string::npos;
    return {full ? ErrorCode::no_space : ErrorCode::process, fmt::format("`{}` failed", tool),
            causes, hint};
}

} // namespace

fs::path find_mksquashfs(const Variables& variables) {
    // Clusters keep an old one in /usr/sbin, so a newer one later on PATH counts too.
    const std::string purpose = "making a squashfs file";
    const fs::path first = require_tool({"mksquashfs"}, "squashfs-tools", purpose, variables);
    std::string found;
    const std::string path = variable(variables, "PATH");
    for (const std::string_view folder : split(path, ':')) {
        const auto program = find_program("mksquashfs", {{"PATH", std::string(folder)}});
        if (!program) {
            continue;
        }
        const std::string printed =
            run_process({.arguments = {*program, "-version"}, .variables = variables}).out;
        const std::vector<std::string_view> words = split_words(printed);
        const std::string_view version = words.size() > 2 ? words[2] : "";
        if (!version.starts_with("3.") && !(version.starts_with("4.") && version < "4.5" &&
                                            (version.size() < 4 || !is_digit(version[3])))) {
            return fs::absolute(*program);
        }
        found = found.empty() ? version : found;
    }
    if (found.empty()) {
        return first;
    }
    throw Error(ErrorCode::unsupported, purpose + " needs `mksquashfs` 4.5 or newer",
                {fmt::format("`{}` is version {}", first.string(), found)},
                tool_hint("squashfs-tools"));
}

void write_squashfs(const ImageContents& contents, const fs::path& out, const Variables& variables,
                    Reporter& reporter) {
    const std::string time = std::to_string(fixed_time);
    const std::string options = fmt::format(
        "-tar -noappend -comp zstd -Xcompression-level 3 -all-root -root-mode 755 -root-time {0} "
        "-mkfs-time {0} -no-xattrs -exit-on-error -quiet -no-progress -mem 128M -processors {1}",
        time, std::min<std::size_t>(usable_cores(), 32));
    std::vector<std::string> arguments{find_mksquashfs(variables), "-", fs::absolute(out)};
    for (const std::string_view word : split_words(options)) {
        arguments.emplace_back(word);
    }
    Helper tool(std::move(arguments), without_squashfs_settings(variables));
    const auto failure = [&tool] {
        const int status = tool.finish();
        return image_tool_failure("mksquashfs", status, tool.output(),
                                  "it needs room beside `--out`, and must be built with zstd");
    };
    const Progress progress(reporter, "archiving", total_size(contents.members()),
                            Reporter::Unit::bytes);
    // It may leave as soon as it has seen the first block of the archive's end.
    bool ending = false;
    TarWriter tar([&](std::string_view bytes) {
        if (!tool.feed(bytes) && !ending) {
            throw failure();
        }
    });
    archive_members(contents.members(), "", tar, reporter);
    ending = true;
    tar.finish();
    if (tool.finish() != 0) {
        throw failure();
    }
}

fs::path find_apptainer(const std::string& purpose, const Variables& variables) {
    return require_tool({"apptainer", "singularity"}, "apptainer", purpose, variables);
}

void convert_to_sif(const fs::path& oci_archive, const fs::path& out, const Variables& variables,
                    Reporter& reporter) {
    const fs::path program = find_apptainer("making a SIF file", variables);
    const Progress progress(reporter, "converting to SIF", 0, Reporter::Unit::items);
    // Names without their folder, since Apptainer takes a `:` in a path for the start of a tag.
    const ProcessResult result =
        run_process({.arguments = {program, "--quiet", "build", "--disable-cache", out.filename(),
                                   "oci-archive:" + oci_archive.filename().string()},
                     .variables = without_squashfs_settings(variables),
                     .directory = out.parent_path(),
                     .output = ProcessRequest::Output::merged});
    const std::string printed(trim(result.out));
    if (result.status != 0) {
        throw image_tool_failure(
            program.filename(), result.status, printed,
            "it unpacks the image in `APPTAINER_TMPDIR`, else in `TMPDIR`; set "
            "that to a local folder with room");
    }
    if (!printed.empty()) {
        reporter.detail(printed);
    }
}

} // namespace lockstep::deploy
