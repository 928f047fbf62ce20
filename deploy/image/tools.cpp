#include "deploy/image/tools.hpp"

#include "base/error.hpp"
#include "base/os/process.hpp"
#include "base/os/threads.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <endian.h>
#include <fcntl.h>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

std::string tool_hint(const std::string& package) {
    return fmt::format("try `module avail {0}`, or install it without root:\n"
                       "micromamba create -p ~/tools -c conda-forge {0} && export "
                       "PATH=$PATH:~/tools/bin",
                       package);
}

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
    return Error(full ? ErrorCode::no_space : ErrorCode::process, fmt::format("`{}` failed", tool),
                 causes, hint)
        .quoting(printed);
}

bool reads_tar_input(const fs::path& mksquashfs, const Variables& variables) {
    const std::string printed =
        run_process({.arguments = {mksquashfs, "-version"}, .variables = variables}).out;
    const std::vector<std::string_view> words = split_words(printed);
    const std::string_view version = words.size() > 2 ? words[2] : "";
    try {
        return Level::parse(version.substr(0, version.find_first_not_of("0123456789."))) >=
               Level{4, 5};
    } catch (const Error&) {
        return true; // if not, it will say so itself
    }
}

/// mksquashfs 4.5 gives the root folder the present time, whatever it is told. The inodes must be
/// uncompressed: then they come in blocks of 8 KiB, each after a header of two bytes.
void fix_squashfs_root_time(const fs::path& image) {
    constexpr std::uint64_t root_field = 32;
    constexpr std::uint64_t inode_table_field = 64;
    constexpr std::uint64_t time_in_inode = 8;
    constexpr std::uint64_t block_size = 8192;
    File file(image, O_RDWR);
    const auto field = [&file](std::uint64_t offset) {
        std::array<char, 8> bytes{};
        file.read_at(offset, bytes.data(), bytes.size());
        return le64toh(std::bit_cast<std::uint64_t>(bytes));
    };
    const std::uint64_t block = field(inode_table_field) + (field(root_field) >> 16);
    for (std::uint64_t i = 0; i < 4; ++i) {
        const std::uint64_t within = (field(root_field) & 0xffff) + time_in_inode + i;
        const std::uint64_t place = block + 2 + within + (within >= block_size ? 2 : 0);
        const auto byte = static_cast<char>(static_cast<std::uint64_t>(fixed_time) >> (8 * i));
        file.write_at(place, {&byte, 1});
    }
    file.close();
}

/// Left alone, Apptainer's mksquashfs takes a quarter of the memory and the slowest level of gzip.
std::vector<std::string> faster_sif_options(const fs::path& program, const Variables& variables) {
    const std::string help =
        run_process({.arguments = {program, "build", "--help"}, .variables = variables}).out;
    if (help.find("--mksquashfs-args") == std::string::npos) {
        return {};
    }
    return {"--mksquashfs-args", "-comp gzip -Xcompression-level 2 -mem 256M"};
}

} // namespace

fs::path require_tool(const std::vector<std::string>& names, const std::string& package,
                      const std::string& purpose, const Variables& variables) {
    for (const std::string& name : names) {
        if (const auto found = find_program(name, variables)) {
            return fs::absolute(*found);
        }
    }
    throw Error(ErrorCode::not_found, fmt::format("{} needs `{}`", purpose, names.front()),
                {"there is no such program on `PATH`"}, tool_hint(package));
}

fs::path find_mksquashfs(const Variables& variables) {
    const std::string purpose = "making a squashfs file";
    fs::path first = require_tool({"mksquashfs"}, "squashfs-tools", purpose, variables);
    if (reads_tar_input(first, variables)) {
        return first;
    }
    // Clusters have an old one among the system's programs, so a newer one may come later.
    const std::string path = variable(variables, "PATH");
    for (const std::string_view folder : split(path, ':')) {
        const auto program = find_program("mksquashfs", {{"PATH", std::string(folder)}});
        if (program && reads_tar_input(*program, variables)) {
            return fs::absolute(*program);
        }
    }
    throw Error(ErrorCode::unsupported, purpose + " needs `mksquashfs` 4.5 or newer",
                {fmt::format("`{}` is older", first.string())}, tool_hint("squashfs-tools"));
}

void write_squashfs(const ImageContents& contents, const fs::path& out, const Variables& variables,
                    Reporter& reporter) {
    const std::string time = std::to_string(fixed_time);
    const std::string options = fmt::format(
        "-tar -noappend -comp zstd -Xcompression-level 3 -noI -all-root -root-mode 755 "
        "-mkfs-time {0} -no-xattrs -exit-on-error -quiet -no-progress -mem 128M -processors {1}",
        time, most_parallel_programs(std::min<std::size_t>(usable_cores(), 32)));
    std::vector<std::string> arguments{find_mksquashfs(variables), "-", fs::absolute(out)};
    for (const std::string_view word : split_words(options)) {
        arguments.emplace_back(word);
    }
    BackgroundProcess tool(std::move(arguments), without_squashfs_settings(variables));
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
    fix_squashfs_root_time(out);
}

fs::path find_apptainer(const std::string& purpose, const Variables& variables) {
    return require_tool({"apptainer", "singularity"}, "apptainer", purpose, variables);
}

void convert_to_sif(const fs::path& oci_archive, const fs::path& out, const Variables& variables,
                    Reporter& reporter) {
    const fs::path program = find_apptainer("making a SIF file", variables);
    const Progress progress(reporter, "converting to SIF", 0, Reporter::Unit::items);
    std::vector<std::string> arguments{program, "--quiet", "build", "--disable-cache"};
    std::ranges::move(faster_sif_options(program, variables), std::back_inserter(arguments));
    // Names without their folder, since Apptainer takes a `:` in a path for the start of a tag.
    arguments.push_back(out.filename());
    arguments.push_back("oci-archive:" + oci_archive.filename().string());
    const ProcessResult result = run_process({.arguments = arguments,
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
