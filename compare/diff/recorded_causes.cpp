#include "compare/diff/recorded_causes.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "compare/diff/circumstances.hpp"
#include "compare/diff/held_versions.hpp"
#include "compare/diff/one_sided.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::diff {
namespace {

using Reach = Obstacle::Reach;

bool uses_source(const TargetSpec& spec, const LockedPackage& package) {
    const bool is_conda = package.is_conda();
    if (const std::string* tied = find_in(spec.sources.package_index, package.name.str());
        !is_conda && tied != nullptr) {
        return *tied == package.source;
    }
    const auto& named = is_conda ? spec.sources.channels : spec.sources.indexes;
    return contains(named, package.source) ||
           std::ranges::any_of(spec.sources.find_links, [&](const std::string& place) {
               return package.source.str().ends_with(":" + place);
           });
}

bool is_torch(const LockedPackage& package) {
    return package.installs("torch") || package.installs("torchvision") ||
           package.installs("torchaudio");
}

std::string_view without_local(const PackageVersion& whole) {
    const std::string_view version = whole.str();
    return version.substr(0, version.find('+'));
}

/// `3.12` of `3.12.9`.
std::string_view series_of(const PackageVersion& whole) {
    const std::string_view version = whole.str();
    return version.substr(0, version.find('.', version.find('.') + 1));
}

bool is_downgrade(const Change& change) {
    return change.kind == ChangeKind::version && change.old_package && change.new_package &&
           std::is_gt(change.old_package->version.compare(change.new_package->version));
}

/// Tries the arguments for a change of two packages, from the strongest down.
class PairCauses {
public:
    PairCauses(const Comparison& sides, const Change& change, Viewpoint from_old,
               Viewpoint from_new)
        : sides_(sides), change_(change), old_(change.old_package.value()),
          new_(change.new_package.value()), from_old_(from_old), from_new_(from_new) {}

    std::optional<Reason> find() const {
        for (const auto argument :
             {&PairCauses::interpreter, &PairCauses::replaced_file, &PairCauses::blocked,
              &PairCauses::torch_backend, &PairCauses::other_source, &PairCauses::other_commit,
              &PairCauses::other_variant, &PairCauses::forced, &PairCauses::aligned,
              &PairCauses::later_upload}) {
            if (auto reason = (this->*argument)()) {
                return reason;
            }
        }
        return std::nullopt;
    }

private:
    bool differs(Factor factor) const { return has_factor(sides_.differences, factor); }
    bool both_have_settings() const {
        return sides_.old_side.has_settings() && sides_.new_side.has_settings();
    }

    /// Within one series, a setting that names no release leaves the choice to other factors.
    std::optional<Reason> interpreter() const {
        const bool is_by_setting = series_of(old_.version) != series_of(new_.version) ||
                                   sides_.old_side.target.spec.python == old_.version.str() ||
                                   sides_.new_side.target.spec.python == new_.version.str();
        if (new_.name != "python" || change_.kind != ChangeKind::version ||
            !differs(Factor::python) || !is_by_setting) {
            return std::nullopt;
        }
        return Reason{{{Factor::python,
                        fmt::format("`{}` has Python {} and `{}` has {}", sides_.old_side.label,
                                    old_.version, sides_.new_side.label, new_.version)}}};
    }

    /// A channel uses one file name for a package's builds in several subdirs.
    std::optional<Reason> replaced_file() const {
        if (change_.kind != ChangeKind::file || file_of(old_).name != file_of(new_).name ||
            file_of(old_).name.empty() || conda_of(old_).subdir != conda_of(new_).subdir ||
            !file_of(old_).sha256 || !file_of(new_).sha256) {
            return std::nullopt;
        }
        return Reason{{{Factor::source, "one file name was served with two different contents"}}};
    }

    /// Why the other side cannot have this side's package. With another version, what holds for
    /// one file alone proves nothing, since the release may have a file that fits.
    std::optional<Reason> obstacles_to(const LockedPackage& package, const Viewpoint& own,
                                       const Viewpoint& other) const {
        const bool is_version = change_.kind == ChangeKind::version;
        const std::string subject = subject_of(change_, package, own.here.side());
        const auto at_home = own.here.obstacles(Artifact::of(package));
        Reason reason;
        bool fits_otherwise = true;
        bool is_certain = false;
        bool has_doubt = false; // another file of the release may lack one of the obstacles
        for (const Obstacle& obstacle : other.here.obstacles(Artifact::of(package))) {
            if (has_factor(at_home, obstacle.factor)) {
                continue;
            }
            // Other tools choose a version whether or not its files fit the target.
            const bool is_ignored = other.here.side().origin == Snapshot::Origin::foreign &&
                                    obstacle.reach == Reach::likely_release;
            if (is_version && (obstacle.reach == Reach::file || is_ignored)) {
                fits_otherwise = false;
            } else if (obstacle.need == nullptr) {
                reason.add({obstacle.factor, subject + " " + obstacle.predicate});
                is_certain = is_certain || !is_version || obstacle.reach == Reach::release;
                has_doubt = has_doubt || (is_version && obstacle.reach != Reach::release);
            } else if (const auto lapse = why_only_here(*obstacle.need, other, change_)) {
                reason.add_lapse(*lapse, subject + " " + obstacle.predicate);
                is_certain = true;
            }
        }
        if (reason.causes.empty() || (!is_certain && !fits_otherwise)) {
            return std::nullopt;
        }
        const auto seen = other.here.side().latest_upload();
        const bool was_seen = file_of(package).upload_time && seen >= file_of(package).upload_time;
        reason.is_settled =
            sides_.differences.size() == 1 ? is_certain || was_seen : is_certain && !has_doubt;
        return reason;
    }

    /// Solvers take the newest version that fits, so it is the newer one whose absence needs a
    /// reason.
    std::optional<Reason> blocked() const {
        if (is_downgrade(change_)) {
            return obstacles_to(old_, from_old_, from_new_);
        }
        auto reason = obstacles_to(new_, from_new_, from_old_);
        return reason || change_.kind == ChangeKind::version
                   ? reason
                   : obstacles_to(old_, from_old_, from_new_);
    }

    /// A requirement on the side with the newer version that rules the older one out.
    std::optional<Reason> forced() const {
        const bool went_down = is_downgrade(change_);
        const LockedPackage& older = went_down ? new_ : old_;
        const Viewpoint& newer_side = went_down ? from_old_ : from_new_;
        for (const Obstacle& obstacle : newer_side.here.obstacles(Artifact::of(older))) {
            if (obstacle.need == nullptr) {
                continue;
            }
            if (const auto lapse = why_only_here(*obstacle.need, newer_side, change_)) {
                Reason reason{.is_settled = obstacle.need->by == nullptr};
                reason.add_lapse(*lapse, older.version.str() + " " + obstacle.predicate);
                return reason;
            }
        }
        return std::nullopt;
    }

    /// The backend is a function of the target, so the one fact that differs must be the cause.
    std::optional<Factor> backend_factor() const {
        const TargetSpec& before = sides_.old_side.target.spec;
        const TargetSpec& after = sides_.new_side.target.spec;
        if (before.policy.torch_backend != after.policy.torch_backend) {
            return Factor::source;
        }
        const auto is_bare = [](const LockedTarget& target) {
            return target.torch_backend == "cpu" && !target.spec.facts.cuda;
        };
        if (before.policy.torch_backend == "auto" && !differs(Factor::source) &&
            ((is_bare(sides_.old_side.target) && after.facts.cuda) ||
             (is_bare(sides_.new_side.target) && before.facts.cuda))) {
            return Factor::cuda;
        }
        return sides_.differences.size() == 1 ? std::optional(sides_.differences[0].factor)
                                              : std::nullopt;
    }

    std::optional<Reason> torch_backend() const {
        const LockedTarget& before = sides_.old_side.target;
        const LockedTarget& after = sides_.new_side.target;
        if (!is_torch(new_) || !both_have_settings() || before.torch_backend.empty() ||
            after.torch_backend.empty() || before.torch_backend == after.torch_backend) {
            return std::nullopt;
        }
        const auto factor = backend_factor();
        const bool same_release = without_local(old_.version) == without_local(new_.version);
        if (!factor || (!same_release && *factor != Factor::cuda && *factor != Factor::source)) {
            return std::nullopt;
        }
        const auto build = [](const Snapshot& side) {
            const std::string& why = side.target.torch_backend_reason;
            return fmt::format("`{}` has the backend `{}`{}", side.label, side.target.torch_backend,
                               why.empty() ? "" : " (" + why + ")");
        };
        return Reason{{{*factor, build(sides_.old_side) + "; " + build(sides_.new_side)}},
                      std::nullopt,
                      same_release};
    }

    std::optional<Reason> other_source() const {
        const bool same_version = change_.kind == ChangeKind::source;
        for (const auto& [package, view] : {std::pair(&new_, &from_new_), {&old_, &from_old_}}) {
            const Snapshot& other = view->there.side();
            for (const Need* need : view->here.needs(*package)) {
                const bool ties_source = need->requirement ? !need->requirement->url.empty()
                                                           : old_.kind() != new_.kind();
                if (ties_source && !need->is_constraint) {
                    if (auto reason = why_only_here(*need, *view, change_)) {
                        return reason;
                    }
                }
            }
            if (both_have_settings() && uses_source(view->here.side().target.spec, *package) &&
                !uses_source(other.target.spec, *package)) {
                return Reason{
                    {{Factor::source,
                      fmt::format("`{}` takes it from `{}`, where `{}` does not look",
                                  view->here.side().label, package->source, other.label)}},
                    std::nullopt,
                    same_version};
            }
        }
        if (same_version && differs(Factor::source) && sides_.differences.size() == 1) {
            return Reason{sides_.differences};
        }
        if (same_version && !both_have_settings()) {
            return Reason{{{Factor::source, "the two sides took it from different places"}}};
        }
        return std::nullopt;
    }

    std::optional<Reason> other_commit() const {
        if (commit_of(old_).empty() || commit_of(new_).empty() ||
            commit_of(old_) == commit_of(new_)) {
            return std::nullopt;
        }
        return Reason{
            {{Factor::source, fmt::format("`{}` has commit {} and `{}` has {}",
                                          sides_.old_side.label, commit_of(old_).substr(0, 12),
                                          sides_.new_side.label, commit_of(new_).substr(0, 12))}}};
    }

    /// Each of PyTorch's indexes gives a release its own local version.
    std::optional<Reason> other_variant() const {
        const auto names_sources = [](const Snapshot& side) {
            return side.origin == Snapshot::Origin::foreign ||
                   side.origin == Snapshot::Origin::lock;
        };
        if (both_have_settings() || !names_sources(sides_.old_side) ||
            !names_sources(sides_.new_side) || change_.kind != ChangeKind::version ||
            without_local(old_.version) != without_local(new_.version) ||
            old_.source.str().empty() || new_.source.str().empty() || old_.source == new_.source) {
            return std::nullopt;
        }
        return Reason{{{Factor::source, fmt::format("`{}` takes it from `{}`, and `{}` from `{}`",
                                                    sides_.old_side.label, old_.source,
                                                    sides_.new_side.label, new_.source)}}};
    }

    std::optional<Reason> aligned() const {
        auto cause = held_by_machine(sides_, change_);
        cause = cause ? cause : went_back_to_holder(sides_, change_);
        return cause ? std::optional(Reason{{*cause}, std::nullopt, false}) : std::nullopt;
    }

    /// With equal settings only the sources can have changed, and they changed by an upload unless
    /// something was withdrawn, which would show as a step back. If the old side could have had
    /// every file of the new one, not even they have changed.
    std::optional<Reason> later_upload() const {
        const auto seen = sides_.old_side.latest_upload_in_lock();
        const auto& uploaded = file_of(new_).upload_time;
        if (!both_have_settings() || !sides_.differences.empty() || !seen || !uploaded ||
            std::ranges::any_of(sides_.changes, is_downgrade)) {
            return std::nullopt;
        }
        if (*uploaded <= *seen) {
            if (sides_.new_side.latest_upload() > seen || old_.source != new_.source ||
                file_of(old_).upload_time >= uploaded) {
                return std::nullopt;
            }
            return Reason{
                {kept_version(change_, Contrast::of(sides_, change_))}, std::nullopt, false};
        }
        return Reason{
            {{Factor::date, fmt::format("{} was uploaded on {}, after every file in `{}`, which is "
                                        "older than that or kept what it had",
                                        subject_of(change_, new_, sides_.new_side),
                                        uploaded->date(), sides_.old_side.label)}},
            std::nullopt,
            false};
    }

    const Comparison& sides_;
    const Change& change_;
    const LockedPackage& old_;
    const LockedPackage& new_;
    Viewpoint from_old_;
    Viewpoint from_new_;
};

Cause undecided(const Comparison& sides, const Change& change) {
    for (const Snapshot* side : {&sides.old_side, &sides.new_side}) {
        if (side->origin == Snapshot::Origin::foreign) {
            const auto seen = sides.old_side.latest_upload();
            const bool is_later = seen && change.old_package && change.new_package &&
                                  file_of(*change.new_package).upload_time > seen &&
                                  !is_downgrade(change);
            return {Factor::unknown,
                    is_later ? fmt::format("likely an update: uploaded after every file of the old "
                                           "side, whose newest is from {}",
                                           seen->date())
                             : "another tool's lock records neither when it was made nor every "
                               "range of versions that applied"};
        }
        if (!side->has_settings()) {
            return {Factor::unknown,
                    fmt::format("`{}` does not record what was asked for, from where and when; a "
                                "lock of each side would decide it",
                                side->label)};
        }
    }
    return {Factor::unknown,
            "the two records do not show why; solving again with the sources would"};
}

} // namespace

std::string subject_of(const Change& change, const LockedPackage& package, const Snapshot& side) {
    if (change.kind == ChangeKind::version) {
        return package.version.str();
    }
    const auto build_of = [](const std::optional<LockedPackage>& one) {
        const auto wheel = one ? pypi::WheelName::try_parse(file_of(*one).name) : std::nullopt;
        return wheel ? wheel->build : std::nullopt;
    };
    if (const auto build = build_of(package);
        build && build_of(change.old_package) != build_of(change.new_package)) {
        return fmt::format("a wheel with build tag {}{}", build->number, build->rest);
    }
    return "the file in `" + side.label + "`";
}

void find_recorded_causes(Comparison& comparison) {
    const Circumstances before(comparison.old_side);
    const Circumstances after(comparison.new_side);
    const Viewpoint from_old{comparison, before, after};
    const Viewpoint from_new{comparison, after, before};
    // Packages that both sides have come first, so that the others can hang from them.
    for (const bool pairs : {true, false}) {
        for (Change& change : comparison.changes) {
            if (pairs != (change.old_package && change.new_package)) {
                continue;
            }
            const auto reason =
                pairs ? PairCauses(comparison, change, from_old, from_new).find()
                      : why_installed(change, change.new_package ? from_new : from_old);
            change.causes = reason ? reason->causes : std::vector{undecided(comparison, change)};
            std::ranges::sort(change.causes);
            change.follows = reason ? reason->follows : std::nullopt;
            change.is_settled = reason && reason->is_settled;
        }
    }
}

} // namespace lockstep::diff
