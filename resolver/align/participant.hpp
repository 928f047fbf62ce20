#pragma once

#include "resolver/align/align.hpp"
#include "resolver/align/holdings.hpp"

namespace lockstep::resolver {

/// A target as aligning sees it: which of its versions are fixed, and how to solve it again.
class Participant {
public:
    Participant(const AlignedTarget& target, std::vector<const LockedTarget*> group,
                AlignMode mode);

    const std::string& name() const { return target_.section->spec.name; }
    bool is_kept() const { return target_.request == nullptr; }
    const Holdings& alone() const { return *alone_; }
    /// Whether it is kept, or keeps its locked version of the subject.
    bool is_fixed(const Subject& subject) const { return is_kept() || fixed_.contains(subject); }
    bool is_stale() const { return target_.is_stale; }
    /// Whether its last section had this release, and nothing asks to upgrade that.
    bool had_locked(const Subject& subject, const PackageVersion& release) const;
    bool upgrades(const LockedPackage& package) const;
    void fix(const Subject& subject, const PackageVersion& release) { fixed_[subject] = release; }

    /// The wishes together with those that keep the fixed versions.
    Alignment alignment_with(std::vector<Wish> wishes) const;
    /// Gives nothing if the binding wishes leave no solution. Runs no package's code.
    std::optional<Solution> try_solve(const Alignment& alignment, Reporter& reporter) const;

private:
    AlignedTarget target_;
    std::vector<const LockedTarget*> group_;
    std::map<Subject, PackageVersion> locked_;
    std::shared_ptr<const Holdings> alone_;
    std::map<Subject, PackageVersion> fixed_;
};

/// Whether two sections have one minor version of Python, or one `python` setting.
bool share_a_python(const LockedTarget& one, const LockedTarget& other);

/// The places of the targets that are aligned with each other: those with one minor version of
/// Python, or with one `python` setting, which may then lead them to one. Each group has several:
/// first those that are solved and then those that are kept, each by name.
std::vector<std::vector<std::size_t>> aligned_groups(const std::vector<AlignedTarget>& targets);

std::vector<Participant> participants_of(const std::vector<std::size_t>& group,
                                         const std::vector<AlignedTarget>& targets, AlignMode mode);

} // namespace lockstep::resolver
