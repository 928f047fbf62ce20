#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::pypi {

/// The variables of PEP 508.
struct MarkerEnvironment {
    std::string implementation_name;
    std::string implementation_version;
    std::string os_name;
    std::string platform_machine;
    std::string platform_python_implementation;
    std::string platform_release;
    std::string platform_system;
    std::string platform_version;
    std::string python_full_version;
    std::string python_version;
    std::string sys_platform;
};

/// A PEP 508 environment marker. Cheap to copy. The default is the empty marker, which holds.
class Marker {
public:
    struct Node;

    Marker() = default;
    explicit Marker(std::shared_ptr<const Node> root);
    /// Throws Error.
    static Marker parse(std::string_view text);

    /// The marker that holds where both do. Throws Error if it nests too deeply.
    static Marker both(const Marker& a, const Marker& b);

    bool empty() const { return root_ == nullptr; }
    /// `extra` is the normalised extra being installed, or empty. Never throws.
    bool evaluate(const MarkerEnvironment& environment, std::string_view extra = {}) const;
    /// Whether it holds without an extra, or with one of `extras`.
    template <typename Extras>
    bool holds_with_any(const MarkerEnvironment& environment, const Extras& extras) const {
        return evaluate(environment) || std::ranges::any_of(extras, [&](const std::string& extra) {
                   return evaluate(environment, extra);
               });
    }
    /// For a marker of a lock, for which several extras and dependency groups are chosen at once
    /// (PEP 751). `extra == "x"` holds if `x` is among `extras`.
    bool holds_in_lock(const MarkerEnvironment& environment,
                       const std::set<std::string>& extras = {},
                       const std::set<std::string>& groups = {}) const;
    /// Whether the marker reads a variable, given by its PEP 508 name.
    bool mentions(std::string_view variable) const;
    /// The normalised extras that the marker compares with, sorted.
    std::vector<std::string> extras() const;
    /// A normal form that parses back to the same marker.
    std::string str() const;

private:
    std::shared_ptr<const Node> root_;
};

} // namespace lockstep::pypi
