#pragma once

// Why a need, or a package, is on one side of a comparison only.

#include "compare/diff/circumstances.hpp"
#include "compare/diff/comparison.hpp"

namespace lockstep::diff {

/// A comparison as one of its sides sees it.
struct Viewpoint {
    const Comparison& comparison;
    const Circumstances& here;
    const Circumstances& there;
};

/// An explanation of a Change, with the meaning that its members have there.
struct Reason {
    std::vector<Cause> causes;
    std::optional<std::size_t> follows;
    bool is_settled = true;

    /// Keeps one cause of each factor. A cause of its own makes a change no mere consequence.
    void add(Cause cause) {
        if (cause.factor != Factor::dependency) {
            follows.reset();
        }
        if (!has_factor(causes, cause.factor)) {
            causes.push_back(std::move(cause));
        }
    }

    /// Adds the reason why a need is on one side only, with what that need does.
    void add_lapse(const Reason& lapse, const std::string& effect) {
        if (causes.empty()) {
            follows = lapse.follows;
        }
        for (const Cause& cause : lapse.causes) {
            const bool is_marker =
                cause.factor == Factor::python || cause.factor == Factor::platform;
            add({cause.factor, is_marker ? effect + " (" + cause.detail + ")" : effect});
        }
    }
};

/// Why a need applies here and not there: a request, a marker, an extra, or a change in the
/// package that states it. The answer never makes `change` follow itself.
std::optional<Reason> why_only_here(const Need& need, const Viewpoint& view, const Change& change,
                                    int depth = 0);

/// Why a package is here and not there.
std::optional<Reason> why_installed(const Change& change, const Viewpoint& view);

} // namespace lockstep::diff
