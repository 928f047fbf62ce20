#pragma once

#include "deploy/image/image.hpp"
#include "project/environment/choice.hpp"

namespace lockstep {

struct ImageOptions {
    deploy::ImageFormat format = deploy::ImageFormat::oci;
    fs::path out;
    fs::path base;
    fs::path prefix; ///< inside the image; empty for the usual one
    std::string tag;
    bool slim = false;
    bool no_compile = false;
    LockTrust trust;
    GroupChoice groups = GroupChoice::only_when_asked();
};

struct ImageOutcome {
    std::string target;
    std::size_t packages = 0;
    fs::path prefix;
    std::optional<deploy::ImageSummary> image; ///< nothing after a dry run
    std::size_t uncached_packages = 0;         ///< counted only in a dry run
    std::uint64_t uncached_bytes = 0;
};

ImageOutcome image_project(const ImageOptions& options, const Session& session);

} // namespace lockstep
