#pragma once

#include "packages/pypi/version.hpp"

namespace lockstep::pypi {

/// How closely to hold text to its standard. What users write is `strict`. Published metadata is
/// `lenient`, which mends the slips that old releases carry, such as `>=3.6.*` or a missing comma.
enum class Strictness { strict, lenient };

/// One clause of PEP 440, such as `>=1.2` or `==2.*`.
struct Specifier {
    enum class Operator {
        equal,
        not_equal,
        less,
        less_equal,
        greater,
        greater_equal,
        compatible,
        arbitrary
    };

    Operator op = Operator::equal;
    Version version;
    bool wildcard = false;
    std::string arbitrary_text; ///< the operand of `===`

    bool contains(const Version& candidate) const;
    std::string str() const;
};

/// Clauses that must all hold. The empty set holds every version.
class SpecifierSet {
public:
    SpecifierSet() = default;
    explicit SpecifierSet(std::vector<Specifier> clauses);
    /// Throws Error.
    static SpecifierSet parse(std::string_view text, Strictness strictness = Strictness::strict);

    const std::vector<Specifier>& clauses() const { return clauses_; }
    bool empty() const { return clauses_.empty(); }
    /// Pre-releases are judged like any version; whether to take one is the resolver's choice.
    bool contains(const Version& candidate) const;
    /// Whether a clause is `===`, or `==` without a wildcard: what PEP 592 calls a pin.
    bool is_pin() const;
    /// Whether a clause other than `!=` names a pre-release.
    bool names_prerelease() const;
    /// Without spaces, and the same for any order of the clauses: `>=1,<2`.
    std::string str() const;

private:
    std::vector<Specifier> clauses_;
};

} // namespace lockstep::pypi
