#pragma once

#include "compare/pip/finder.hpp"

#include <functional>

namespace lockstep::pip {

/// What pip decides separately: a project, or a project with one set of extras, as in `httpx[cli]`.
using Slot = std::string;

/// Requires-Python is a demand on this slot. It sorts before every project.
inline constexpr std::string_view python_slot = "<python>";

/// A requirement on one slot.
struct Demand {
    Slot slot;
    pypi::Requirement requirement;
    bool is_direct = false; ///< only `exact` will do, and nothing if that is null
    Offer* exact = nullptr;
    Slot parent_slot; ///< empty for a request
    Offer* parent = nullptr;

    bool accepts(const Offer& offer) const;
    /// "flask 3.1.0 needs `werkzeug>=3.1`".
    std::string sentence() const;
};

using Demands = std::vector<const Demand*>;

/// Turns requests and metadata into demands, and demands into the files that could meet them.
class Catalogue {
public:
    Catalogue(const TargetSpec& spec, Finder& finder);

    const Demands& requests() const { return requests_; }
    /// Where the user named the slot among the requests; SIZE_MAX for a dependency.
    std::size_t request_order(const Slot& slot) const;
    /// What choosing a file for a slot demands, in the order of the file's metadata.
    const Demands& demands_of(const Slot& slot, Offer& offer);
    /// The files that meet the demands on a slot, best first. `on_base` are the demands on the
    /// plain project, for a slot with extras.
    std::vector<Offer*> options(const Demands& on_slot, const Demands& on_base);

private:
    void add(Demands& demands, const pypi::Requirement& requirement, const Slot& parent_slot,
             Offer* parent);

    const TargetSpec& spec_;
    Finder& finder_;
    Offer python_;
    std::deque<Demand> all_;
    Demands requests_;
    std::map<Slot, std::size_t> request_order_;
    std::map<std::pair<Slot, const Offer*>, Demands> by_parent_;
};

/// The project of a slot.
std::string project_in(const Slot& slot);
/// The extras of a slot, sorted.
std::vector<std::string> extras_in(const Slot& slot);

} // namespace lockstep::pip
