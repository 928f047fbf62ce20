// Targets for the base images that containers are built on.

#include "base/text.hpp"
#include "deploy/image/base_files.hpp"
#include "deploy/image/base_index.hpp"
#include "tests/fuzz/targets.hpp"

#include <map>

namespace lockstep::fuzz {
namespace {

/// The input is the name of the top document and then documents, between `~`, the top one last.
/// `@` in one stands for the digest of the one before it.
void base_image_index(std::string_view input) {
    const auto parts = split(input, '~');
    std::map<std::string, std::string> files;
    std::string last;
    for (std::size_t i = 1; i < parts.size(); ++i) {
        last = replace_all(parts[i], "@", Sha256::of(last).hex());
        files["blobs/sha256/" + Sha256::of(last).hex()] = last;
    }
    files[std::string(parts[0])] = last;
    const auto read = [&files](const std::string& name) {
        return files.contains(name) ? std::optional(files.at(name)) : std::nullopt;
    };
    for (const auto& layer : deploy::find_indexed_image(read, "amd64").layers) {
        require(!layer.path.starts_with('/') &&
                    ("/" + layer.path + "/").find("/../") == std::string::npos,
                "a layer lies in its archive");
    }
}

void glibc_banner(std::string_view input) {
    require(!deploy::glibc_version_in(input) || input.find("version") != std::string_view::npos,
            "a version is read only from a banner");
}

} // namespace

std::vector<Target> image_targets() {
    const std::string config =
        R"(~{"os":"linux","architecture":"amd64","rootfs":{"diff_ids":["sha256:@"]}}~)";
    return {
        {"base-image",
         base_image_index,
         {"index.json" + config +
              R"({"config":{"digest":"sha256:@"},"layers":[{"digest":"sha256:@"}]})"
              R"(~{"manifests":[{"digest":"sha256:@"}]})",
          "manifest.json" + config + R"([{"Config":"blobs/sha256/@","Layers":["a/layer.tar"]}])"}},
        {"glibc-banner", glibc_banner, {"GNU C Library (GNU libc) stable release version 2.28."}},
    };
}

} // namespace lockstep::fuzz
