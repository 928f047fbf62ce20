// interop/: other tools' files, read and written. All of it is pure: text in, values or text out.
//
//   import/            Import: the settings that one file gives a project, with a diagnostic for
//                      each thing that it leaves behind. locations knows paths and public sources.
//                      cuda_need and defaults_channel judge a finished Import of any format.
//   import/specs/      files that ask for packages: requirements, environment.yml, pyproject.toml.
//                      import_specs tells the format and runs its reader on a SpecReading.
//   import/locks/      other tools' locks. A reader for each format fills a ForeignLock; select
//                      gives the packages of one target; import_lock makes requests and pins of
//                      those. compare/ reads such locks through select too.
//   import/groups/     makes groups of a file's extras, groups and environments, by reading the
//                      file with and without each, and leaves out those that one solve cannot hold.
//   import/manifest/   adapting moves an Import's paths to the project, combines several and names
//                      their secrets; merging then edits it into the manifest's text.
//   export/            a writer for each format, from an ExportedTarget: a section of the lock with
//                      the addresses that project/ has worked out for it.
//
// import/ and export/ do not know each other. docs/reference/import.md and
// docs/reference/export.md state what each format keeps.
#pragma once

#include "base/diagnostic.hpp"
#include "base/lists.hpp"
#include "lockfiles/spec/target_spec.hpp"

#include <algorithm>

namespace lockstep::interop {

/// What an import changes or leaves behind of another tool's file. A loss stops the import, unless
/// the user accepts it. The manifest keeps a warning, whether a loss or not, in a comment.
struct ImportDiagnostic : Diagnostic {
    /// A plain warning is a loss.
    ImportDiagnostic(Diagnostic plain) // NOLINT(*-explicit-*)
        : Diagnostic(std::move(plain)), is_loss(severity == Severity::warning) {}
    /// A warning of a result that is right, but may surprise.
    static ImportDiagnostic surprise(Diagnostic plain) {
        ImportDiagnostic remark(std::move(plain));
        remark.is_loss = false;
        return remark;
    }

    bool is_loss;            ///< the project would get something other than what the file asks for
    std::string left_behind; ///< in full, for the comment
    std::string unserved;    ///< a target that gets nothing; another file may yet serve it
};

/// Settings to add to a manifest, for one platform or for all. What is empty stays as it is.
struct ImportedSettings {
    std::string python; ///< as in a manifest; `*` lifts the one that is there
    std::vector<pypi::Requirement> pypi;
    std::vector<conda::MatchSpec> conda;
    std::vector<pypi::Requirement> constraints;
    std::vector<pypi::Requirement> overrides;
    std::optional<std::vector<std::string>> indexes; ///< names or addresses, in order
    std::optional<std::vector<std::string>> channels;
    std::vector<std::string> find_links;
    std::map<std::string, std::string> sources;
    std::map<std::string, std::string> package_index;
    std::optional<IndexStrategy> index_strategy;
    std::optional<Prerelease> prerelease;
    std::optional<std::string> exclude_newer; ///< a time or a span, in normal form
    std::string torch_backend;
    std::map<std::string, Pin> pypi_pins;
    std::map<std::string, Pin> conda_pins;
    std::map<std::string, BuildSettings> builds;
    std::map<std::string, std::string> variables;
    std::vector<std::string> extra_indexes{}; ///< after whichever indexes apply
    std::vector<std::string> only_binary{};   ///< normalised projects, or `*`
    std::map<std::string, Requests> groups{}; ///< what each adds to `pypi` and `conda`
    /// The CUDA that a target's packages need and that it lacks. A fact, so it is never merged.
    std::optional<Level> lacking_cuda{};

    /// `pypi` and `conda`, with those of every group.
    Requests all_requests() const {
        Requests all{pypi, conda};
        for (const auto& group : groups) {
            append_all(all.pypi, group.second.pypi);
            append_all(all.conda, group.second.conda);
        }
        return all;
    }
};

/// An extra, a dependency group or a further environment of a file, as one reading met it.
struct OptionalPart {
    enum class Kind { extra, group, environment };
    enum class Use {
        none,
        included, ///< by another part
        chosen,   ///< by the ImportScope, or by the file as a default
    };
    /// How the file's own tool solves it.
    enum class Solved { unknown, together, apart };

    std::string name; ///< normalised
    Kind kind = Kind::group;
    Place place{};
    Use use = Use::none;
    Solved solved = Solved::unknown;
    std::string obstacle{}; ///< why the file itself keeps it from the other parts, or ""
};

/// The word for a kind of part, which is also the option that takes one.
inline std::string word_for(OptionalPart::Kind kind) {
    using enum OptionalPart::Kind;
    return kind == extra ? "extra" : kind == group ? "group" : "environment";
}

/// What one file gives a project. Relative paths start at the file's own folder.
struct Import {
    std::string format; ///< for messages, such as `uv.lock`
    ImportedSettings shared;
    /// By the name of a target of the ImportScope.
    std::map<std::string, ImportedSettings> targets;
    std::vector<ImportDiagnostic> remarks;
    /// Where each conda package is first named, by its name, and each channel, by `NAME::`.
    /// `__cuda` has the place that states `lacking_cuda`.
    std::map<std::string, Place> places{};
    bool omits_channels = false; ///< its format cannot say where a conda package came from
    std::vector<OptionalPart> parts{};
    std::vector<std::string> default_groups{}; ///< the groups that are installed unasked

    /// One of `places`, or else `file` as a whole.
    Place place_of(const std::string& name, const std::string& file) const {
        return places.contains(name) ? places.at(name) : Place{file};
    }

    /// Whether `test` holds for the shared settings or for a target's.
    template <typename Test>
    bool has_settings(const Test& test) const {
        return test(shared) ||
               std::ranges::any_of(targets, [&](const auto& own) { return test(own.second); });
    }
    template <typename Visit>
    void for_each_settings(const Visit& visit) {
        visit(shared);
        for (auto& own : targets) {
            visit(own.second);
        }
    }
};

/// Which part of a file is meant.
struct ImportScope {
    /// The project's targets. `python` may be empty.
    std::vector<TargetSpec> targets;
    std::vector<std::string> extras;
    std::vector<std::string> groups;
    std::string environment; ///< of a pixi.lock; empty for its default
    bool all_extras = false;
    bool all_groups = false;
    bool with_default_groups = true;
    std::vector<std::string> skipped_groups{}; ///< normalised; they count only if `groups` has them

    bool skips(const std::string& group) const { return contains(skipped_groups, group); }
    ManifestFile manifest() const { return targets.empty() ? ManifestFile() : targets[0].manifest; }
};

} // namespace lockstep::interop
