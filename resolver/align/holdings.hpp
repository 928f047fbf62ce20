#pragma once

#include "resolver/interface/alignment.hpp"

namespace lockstep::resolver {

/// A section by subject: the release of each, and what is asked of it. It points into the section.
class Holdings {
public:
    struct Entry;

    /// One requirement on a subject. Few are ever read, so each is parsed on first use.
    struct Need {
        const LockedPackage* from = nullptr; ///< null for the manifest
        Ecosystem ecosystem = Ecosystem::pypi;
        std::string_view text;
        bool installs = true; ///< false for a constraint
        mutable std::variant<std::monostate, pypi::Requirement, conda::MatchSpec> parsed{};

        /// Whether another target's release would do, in some build.
        bool admits(const Entry& other) const;
    };

    struct Entry {
        const LockedPackage* package = nullptr;
        PackageVersion release;
        /// Python, a project or a conda request. The other conda packages only prefer one version.
        bool is_major = false;
        std::size_t depth = 0; ///< 0 for Python, 1 for a request
        std::vector<Need> needs{};
    };

    explicit Holdings(const LockedTarget& section);
    Holdings(const Holdings&) = delete;
    Holdings& operator=(const Holdings&) = delete;

    const LockedTarget& section() const { return section_; }
    /// A project whose conda packages are at different versions is left out.
    const std::map<Subject, Entry>& entries() const { return entries_; }
    const Entry* find(const Subject& subject) const { return find_in(entries_, subject); }
    /// Whether the manifest has this very request, constraint or override, and it applies here.
    bool states(std::string_view text) const { return stated_.contains(text); }
    bool meets(const Wish& wish) const;

private:
    Entry* entry_named_by(const Need& need);
    void add_manifest_needs();
    void measure_depths();

    const LockedTarget& section_;
    std::map<Subject, Entry> entries_;
    std::map<std::string, Subject> conda_subjects_;
    std::set<std::string, std::less<>> stated_;
};

} // namespace lockstep::resolver
