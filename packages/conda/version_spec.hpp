#pragma once

#include "packages/conda/version.hpp"

namespace lockstep {
class Scanner;
}

namespace lockstep::conda {

/// A condition on versions, such as `>=1.2,<2|3.*`. Cheap to copy. The default holds every version.
class VersionSpec {
public:
    struct Node;

    VersionSpec() = default;
    /// A bare version means equality. Throws Error.
    static VersionSpec parse(std::string_view text);
    /// Reads as far as the condition goes, for a language that embeds one.
    static VersionSpec read(Scanner& scanner);

    bool is_any() const { return root_ == nullptr; }
    bool contains(const Version& version) const;
    /// A normal form that parses back to the same condition.
    std::string str() const;

private:
    std::shared_ptr<const Node> root_;
};

} // namespace lockstep::conda
