#pragma once

#include "lockfiles/spec/target_spec.hpp"

namespace lockstep::interop {

/// Something in another tool's file that is changed or left behind, and why.
struct Remark {
    std::string file;
    unsigned line = 0; ///< 0 if it concerns the whole file
    std::string message;
    std::string hint;
    /// What is left behind, in full. The manifest keeps it in a comment, beside the message.
    std::string text{};
    /// Nothing is lost, so the user is told and the manifest gets no comment.
    bool is_note = false;
    /// The target that gets nothing from this file; the remark lapses if another file serves it.
    std::string unserved{};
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
    std::optional<Timestamp> exclude_newer;
    std::string torch_backend;
    std::map<std::string, Pin> pypi_pins;
    std::map<std::string, Pin> conda_pins;
    std::map<std::string, BuildSettings> builds;
    std::map<std::string, std::string> variables;
    std::vector<std::string> extra_indexes{}; ///< after whichever indexes apply
    /// The CUDA that a target's packages need and that it lacks. A fact, so it is never merged.
    std::optional<Level> lacking_cuda{};
};

/// What one file gives a project. Relative paths start at the file's own folder.
struct Import {
    std::string format; ///< for messages, such as `uv.lock`
    ImportedSettings shared;
    /// By the name of a target of the ImportScope.
    std::map<std::string, ImportedSettings> targets;
    std::vector<Remark> remarks;
    /// The files that it includes and that could not be read, each with a remark.
    std::vector<std::string> missing{};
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
};

} // namespace lockstep::interop
