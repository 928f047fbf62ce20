#pragma once

// A pyproject.toml as a manifest. It is translated into the tree that a lockstep.toml gives, so one
// reader serves both, and a fault has the line at which it was written.

#include "lockfiles/manifest/uv_sources.hpp"

namespace lockstep {

/// Whether a pyproject.toml is a manifest. One that is not valid TOML is judged by its headings, so
/// that its fault is reported if it is one, and passed over if it is not.
bool has_lockstep_table(std::string_view bytes);

class PyprojectManifest {
public:
    /// `document` must outlive this. Throws a located Error.
    explicit PyprojectManifest(const TomlValue& document);
    PyprojectManifest(const PyprojectManifest&) = delete;
    PyprojectManifest& operator=(const PyprojectManifest&) = delete;

    /// `[tool.lockstep]`, with what the other tables say to every target.
    const TomlValue& table() const { return table_; }
    /// Adds what depends on the target: the Python that `requires-python` leaves it, and its
    /// packages' indexes. Its groups are not yet folded. `python` is where that setting stands.
    /// Throws a located Error.
    void complete(TargetSpec& spec, const TomlValue& python) const;

private:
    void add_lists();
    void add_project_itself();

    const TomlValue& document_;
    TomlValue table_;
    UvTable uv_;
    UvSources sources_;
};

/// `[project] requires-python` as a `python` setting, or "". Throws a located Error.
std::string required_python(const TomlValue& document);

} // namespace lockstep
