#pragma once

#include "lockfiles/manifest/standard_lists.hpp"
#include "lockfiles/manifest/uv_table.hpp"

#include <set>

namespace lockstep {

/// `[tool.uv.sources]`: where the requirements of the standard lists come from. A package for which
/// `[tool.lockstep]` gives an address or an index has none. Each function throws a located Error.
class UvSources {
public:
    UvSources(const TomlValue& document, const UvTable& uv);

    /// The requirement with the repository, URL or path that is given for it, if any.
    std::vector<pypi::Requirement> requests_for(const pypi::Requirement& request,
                                                const StandardList& list);
    /// Gives a copy of `[tool.lockstep]` the editables among those requests.
    void add_editables(TomlValue& manifest) const;
    /// Ties each of those packages that has an index for this target to it. The target's groups are
    /// not yet folded.
    void choose_indexes(TargetSpec& spec) const;

private:
    const TomlValue* sources_of(const std::string& project) const;
    void check_index(const TomlValue& source, const std::string& project) const;

    const TomlValue& document_;
    const UvTable& uv_;
    std::set<std::string> overruled_;
    std::set<std::string> required_;
    std::map<std::string, const TomlValue*> editables_;
};

} // namespace lockstep
