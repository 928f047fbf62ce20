#pragma once

#include "interop/import/import.hpp"

namespace lockstep::interop {

/// The Python that a file is meant for, where none of its entries says so.
class StatedPython {
public:
    /// Reads the comment that pip-compile or uv puts at the top of a file.
    void read_header(std::string_view text, const std::string& file);
    /// Reads a `.python-version`, which pyenv and uv obey. The header goes before it.
    void read_version_file(std::string_view text, const std::string& file);

    /// As in a manifest, or "".
    const std::string& setting() const { return setting_; }
    /// Gives the setting to an import, unless that rules it out, and adds the remarks.
    void apply_to(Import& import) const;

private:
    std::string setting_;
    Place place_;
    std::vector<ImportDiagnostic> remarks_;
};

} // namespace lockstep::interop
