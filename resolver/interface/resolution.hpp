#pragma once

#include "base/diagnostic.hpp"
#include "resolver/interface/alignment.hpp"
#include "resolver/interface/limits.hpp"
#include "resolver/interface/source_reader.hpp"

#include <functional>
#include <set>

namespace lockstep {

/// What the solve of a build environment must know to word its advice.
struct BuildContext {
    std::string project; ///< the source package that is to be built
    /// The packages that it takes from the target, whose own solve has told of them already.
    std::set<std::string> fixed;
};

struct ResolveRequest {
    TargetSpec spec;
    /// Its packages are preferences: each is kept where it still fits. May be null.
    const LockedTarget* previous = nullptr;
    /// Conda or project names for which `previous` gives no preference.
    std::vector<std::string> upgrade;
    /// Projects that must come from conda, and never as a wheel.
    std::set<std::string> conda_only;
    /// False leaves out the hashes and sizes that would take a request, for a trial solve.
    bool identify_files = true;
    /// False gives an empty Conflict, for a caller that only asks whether there is a solution.
    bool explain = true;
    /// Why a conda build, or a project's version on an index, does not suit the target; "" if it
    /// does. Either may be unset.
    std::function<std::string(const conda::Record&)> object_to_build;
    std::function<std::string(const std::string&, const pypi::Version&)> object_to_release;
    /// What a wheel of a project's version needs although its metadata may not say so. May be
    /// unset.
    std::function<std::optional<pypi::Requirement>(const std::string&, const pypi::Version&)>
        unstated_need;
    /// The manifest's top-level settings, so that advice need not repeat them. May be null.
    const TargetSpec* shared = nullptr;
    /// If null, nothing is known of source packages but what `previous` records.
    SourceReader* source_reader = nullptr;
    std::optional<BuildContext> build; ///< nothing for a target's own solve
    /// Set while the target is brought into line with others. A conflict is then not explained.
    std::optional<Alignment> alignment;
    /// What the aligned targets have locked, by name. A repository starts from their commit.
    std::vector<const LockedTarget*> siblings{};
    /// The versions to which some of `upgrade` must go.
    std::vector<VersionRequest> moves{};
    /// They bear on this solve alone, and not on its build environments.
    std::vector<VersionLimit> limits{};
    /// The source packages of `previous` whose build environments there are only preferences.
    std::set<std::string> unsettled_builds{};

    /// Whether `upgrade` holds the name, in any spelling.
    bool upgrades(std::string_view name) const;
};

/// What a conflict's hint advises, for callers that replace it or add to it.
enum class HintKind { other, loosen_requests, correct_spelling };

/// Why no set of packages fits.
struct Conflict {
    std::vector<std::string> requests; ///< those that take part
    std::vector<std::string> causes;   ///< a sentence each, from the requests down
    std::string hint;
    HintKind hint_kind = HintKind::other;
    std::set<std::string> packages;  ///< the conda and project names that take part
    std::set<std::string> contested; ///< those of them that are wanted at different versions

    /// The causes, after a sentence that starts with `opening` and lists the requests.
    std::vector<std::string> sentences(std::string_view opening = "you asked for") const;
};

/// A source package of a solution.
struct SourceChoice {
    std::string name;
    std::string reason;  ///< why it is not a wheel; empty if its source code was asked for
    std::string way_out; ///< how to do without building it; may be empty
};

struct Solution {
    LockedTarget target; ///< its source packages have no build environments yet
    std::vector<Diagnostic> diagnostics;
    std::vector<SourceChoice> sources{}; ///< in the order of decision
    std::vector<std::string> answers{};  ///< one for each of the alignment's questions
    /// What the manifest asks for and the packages lack, such as an extra. It is no reason to solve
    /// otherwise, and a source package's metadata may yet remove it, but nothing is locked with it.
    std::optional<Conflict> shortfall{};

    void warn(std::string message, std::string hint = {}) {
        diagnostics.push_back({std::move(message), std::move(hint)});
    }
    /// Adds a note, or a warning if there is something to do about it.
    void tell(std::string message, std::string hint = {}) {
        using enum Diagnostic::Severity;
        const auto severity = hint.empty() ? note : warning;
        diagnostics.push_back({std::move(message), std::move(hint), std::nullopt, severity});
    }
};

using Resolution = std::variant<Solution, Conflict>;

} // namespace lockstep
