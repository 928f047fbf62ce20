#pragma once

namespace lockstep {

/// Conda packages and Python projects have separate names, and separate rules for versions.
enum class Ecosystem { conda, pypi };

} // namespace lockstep
