#pragma once

#include "resolver/align/holdings.hpp"

#include <array>

namespace lockstep::resolver {

/// How the differences between two sections hang together, by the requirements that they record.
/// Two subjects are in one *knot* if a target's release of the one rules out the other target's
/// release of the other. So a target could take over a whole knot and keep the rest, unless its
/// machine lacks the files, or the knot is tied to something that only this target asks for.
class Divergence {
public:
    Divergence(const Holdings& first, const Holdings& second);

    /// The same subject for all in a knot.
    Subject knot_of(const Subject& subject) const;
    /// What one side alone says in the manifest that accounts for its release of the subject, such
    /// as "asks for `numpy<2`", or "".
    std::string own_doing(const Holdings& side, const Subject& subject) const;
    /// The project whose two builds of one release need different versions of the subject, or "".
    std::string variant_behind(const Subject& subject) const;

private:
    /// What lies behind a requirement that only one side has.
    struct Roots {
        std::vector<Subject> differing;
        std::string request;
        std::string variant;
        std::set<Subject> seen;
    };
    using Findings = std::vector<std::pair<Subject, std::string>>;

    void examine(std::size_t side, const Subject& subject);
    void trace(std::size_t side, const Holdings::Need& need, Roots& roots) const;
    std::string request_reaching(std::size_t side, const Subject& subject) const;
    std::string found_for(const Findings& findings, const Subject& subject) const;

    std::array<const Holdings*, 2> sides_;
    std::map<Subject, Subject> ties_; ///< each leads towards its knot's subject
    std::array<Findings, 2> restrictions_;
    std::array<std::vector<Subject>, 2> ahead_; ///< the subjects of which each side has the newer
    Findings variants_;
};

/// The sections of several targets side by side. A target is known by its place.
class Lineup {
public:
    explicit Lineup(std::vector<const Holdings*> targets) : targets_(std::move(targets)) {}

    const Holdings& operator[](std::size_t target) const { return *targets_[target]; }
    /// The subjects that have more than one release, from the requests down.
    std::vector<Subject> differing() const;
    bool is_major(const Subject& subject) const;
    std::vector<std::size_t> holders(const Subject& subject) const;
    const PackageVersion& release(std::size_t holder, const Subject& subject) const {
        return targets_[holder]->find(subject)->release;
    }
    std::weak_ordering compare(std::size_t one, std::size_t other, const Subject& subject) const {
        return release(one, subject).compare(release(other, subject));
    }
    const Divergence& between(std::size_t one, std::size_t other) const;

private:
    std::vector<const Holdings*> targets_;
    mutable std::map<std::pair<std::size_t, std::size_t>, Divergence> pairs_;
};

} // namespace lockstep::resolver
