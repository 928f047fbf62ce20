#pragma once

#include "base/scanner.hpp"
#include "packages/pypi/marker.hpp"
#include "packages/pypi/specifier.hpp"

namespace lockstep::pypi {

// The parts of PEP 508 that a requirement is built from. Each reads as far as its part goes and
// leaves the scanner there, so that errors quote the whole requirement.

SpecifierSet read_specifiers(Scanner& scanner, Strictness strictness);
/// Reads to the end of the text.
Marker read_marker(Scanner& scanner);

/// Reads one of PEP 440's comparison operators, if one comes next.
std::optional<Specifier::Operator> read_operator(Scanner& scanner);
std::string_view to_string(Specifier::Operator op);
/// The clause, if PEP 440 allows this operand with this operator.
std::optional<Specifier> make_specifier(Specifier::Operator op, std::string_view operand);

constexpr bool is_name_character(char c) {
    return is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
}

} // namespace lockstep::pypi
