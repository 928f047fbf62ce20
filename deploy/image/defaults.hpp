#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep::deploy {

/// Where the environment lies in an image, unless the user says otherwise.
std::string default_image_prefix(const TargetSpec& spec);

/// The name of a public image that has the target's glibc and CA certificates, and its Python if
/// that is the system's. Empty if none is known.
std::string suitable_base(const TargetSpec& spec);

/// OCI's name for a Linux platform's architecture, such as `amd64`.
std::string oci_architecture(Platform platform);

/// Throws Error unless the target is a Linux one.
void require_linux_target(const TargetSpec& spec);

/// Whether the text can name an image: `almalinux:9`, `host:5000/team/base@sha256:...`.
bool is_image_name(std::string_view text);

/// `NAME:TAG` from what the user wrote, or from the target's name. Throws Error if it is invalid.
std::string image_tag(const std::string& given, const TargetSpec& spec);

} // namespace lockstep::deploy
