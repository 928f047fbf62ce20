#pragma once

#include "install/plan/file_plan.hpp"

namespace lockstep {

/// Whether unrelated projects commonly both ship this path, relative to site-packages: tests,
/// documentation, examples and licences.
bool is_stray(std::string_view inside);
/// `eye` for `eye.py`, `eye.abi3.so` and `eye/core.py`.
std::string_view top_module(std::string_view inside);

/// Whether the path is Python source or a shared library.
bool is_code(std::string_view path);

/// What an `__init__.py` does. Of several for one folder, the greatest serves all of them.
enum class PackageMarker {
    pkg_resources, ///< declares a namespace, and fails without setuptools
    blank,         ///< has only comments or a docstring
    pkgutil,       ///< declares a namespace
    none,          ///< has code of its own, or is no `__init__.py`
};
PackageMarker package_marker(const FilePlan& plan, const PlannedFile& file);

} // namespace lockstep
