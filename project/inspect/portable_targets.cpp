#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/locks/readers.hpp"
#include "interop/import/locks/selection.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "project/inspect/diff_operands.hpp"
#include "project/project.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

using interop::locks::ForeignLock;

const ForeignLock* foreign_lock_of(const DiffInput& operand) {
    return operand.portable ? operand.portable->lock() : nullptr;
}

const diff::Snapshot* only_side_of(const DiffInput& operand) {
    return operand.sides.size() == 1 ? operand.sides.data() : nullptr;
}

/// Decides what one portable file is read for.
class PortableTarget {
public:
    PortableTarget(const DiffInput& operand, const DiffInput& other,
                   const interop::ImportScope& parts, const Session& session)
        : operand_(operand), other_(other), host_(session.variables), scope_(parts),
          name_(!operand.target.empty() ? operand.target
                : !other.target.empty() ? other.target
                                        : session.target()) {
        if (const auto project = session.try_project(); project && project->has_manifest()) {
            manifest_ = project->read_manifest();
        }
        keep_known_parts();
    }

    diff::Snapshot read() {
        // The other side's own target outranks `--target`, which it has already had its use of.
        const diff::Snapshot* side = only_side_of(other_);
        const bool follows = operand_.target.empty() && side != nullptr && side->knows_platform;
        TargetSpec target = follows ? target_of(*side) : name_.empty() ? unnamed() : named();
        if (side != nullptr && side->target.python &&
            (target.python.empty() || !is_digit(target.python[0]))) {
            target.python = python_of(*side);
        }
        const ForeignLock* own = foreign_lock_of(operand_);
        const ForeignLock* others = foreign_lock_of(other_);
        if (own != nullptr && others != nullptr && own->is_universal() && others->is_universal()) {
            interop::ImportScope defaults;
            const std::string shared = interop::locks::python_for({own, others}, target, defaults);
            const bool is_set = !target.python.empty() && is_digit(target.python[0]);
            target.python = is_set || shared.empty() ? target.python : shared;
        }
        return operand_.portable.value().read(target, scope_);
    }

private:
    /// An extra, a group or an environment that only the other lock has is no mistake.
    void keep_known_parts() {
        const ForeignLock* own = foreign_lock_of(operand_);
        const ForeignLock* others = foreign_lock_of(other_);
        if (own == nullptr || others == nullptr) {
            return;
        }
        const auto has = [](const ForeignLock& lock, const std::string& name) {
            return std::ranges::any_of(lock.parts,
                                       [&](const auto& part) { return part.name == name; });
        };
        for (auto* names : {&scope_.extras, &scope_.groups}) {
            std::erase_if(*names,
                          [&](const auto& name) { return !has(*own, name) && has(*others, name); });
        }
        if (own->environments.empty() && !others->environments.empty()) {
            scope_.environment.clear();
        }
    }

    static std::string python_of(const diff::Snapshot& side) {
        const std::string python = python_or_blank(side.target);
        return python + (!python.empty() && side.target.spec.python.ends_with('t') ? "t" : "");
    }

    /// This machine if it is one, else a recent one.
    TargetFacts facts_for(Platform platform) const {
        TargetFacts facts = host_.basic_facts();
        if (facts.platform != platform) {
            facts = {.platform = platform};
            facts.glibc = is_linux(platform) ? std::optional(Level{2, 39}) : std::nullopt;
            facts.macos = is_linux(platform) || platform == Platform::win_64
                              ? std::nullopt
                              : std::optional(Level{15, 0});
        }
        return facts;
    }

    TargetSpec target_of(const diff::Snapshot& side) const {
        const TargetFacts& facts = side.target.spec.facts;
        TargetSpec target{.name = side.target.spec.name, .facts = facts, .python = python_of(side)};
        if (!facts.glibc && !facts.macos) {
            target.facts = facts_for(facts.platform);
            target.facts.cuda = facts.cuda;
        }
        return target;
    }

    TargetSpec named() const {
        if (const TargetSpec* target = manifest_ ? manifest_->find(name_) : nullptr) {
            return *target;
        }
        if (const diff::Snapshot* side = other_.find(name_)) {
            return target_of(*side);
        }
        std::string subdir = name_;
        if (const ForeignLock* lock = foreign_lock_of(operand_)) {
            for (const auto& solve : lock->solves) {
                subdir = solve.name == name_ ? solve.subdir : subdir;
            }
        }
        if (!interop::locks::is_subdir(subdir)) {
            throw unknown_name();
        }
        const Platform platform = parse_platform(subdir);
        const diff::Snapshot* side = only_side_of(other_);
        TargetSpec target =
            side != nullptr && side->knows_platform && side->target.spec.facts.platform == platform
                ? target_of(*side)
                : TargetSpec{.facts = facts_for(platform)};
        target.name = name_;
        return target;
    }

    Error unknown_name() const {
        std::vector<std::string> choices;
        for (const TargetSpec& target :
             manifest_ ? manifest_->targets : std::vector<TargetSpec>()) {
            choices.push_back("`" + target.name + "`");
        }
        choices.emplace_back("a platform such as `linux-64`");
        const ForeignLock* lock = foreign_lock_of(operand_);
        const bool is_environment = lock != nullptr && contains(lock->environments, name_);
        return {ErrorCode::usage,
                fmt::format("there is no target `{}` to read `{}` for", name_, operand_.label),
                {},
                is_environment
                    ? fmt::format("for pixi's environment, pass `--environment {}`", name_)
                    : "name " + list_in_words(choices, "or")};
    }

    /// The platforms that both sides serve; empty for any.
    std::vector<Platform> served() const {
        std::vector<Platform> both;
        for (const ForeignLock* lock : {foreign_lock_of(operand_), foreign_lock_of(other_)}) {
            if (lock == nullptr || lock->solves.empty()) {
                continue;
            }
            const auto own = platforms_of(
                *lock, lock->environments.empty() ? "" : environment_of(*lock, scope_));
            std::vector<Platform> common;
            std::set_intersection(both.begin(), both.end(), own.begin(), own.end(),
                                  std::back_inserter(common));
            both = both.empty() ? own : common.empty() ? both : common;
        }
        return both;
    }

    TargetSpec unnamed() const {
        const auto platforms = served();
        const auto is_served = [&](Platform platform) {
            return platforms.empty() || contains(platforms, platform);
        };
        auto targets = manifest_ ? specs_of(*manifest_) : std::vector<const TargetSpec*>();
        std::erase_if(targets, [&](const auto* one) { return !is_served(one->facts.platform); });
        if (targets.size() == 1) {
            return *targets[0];
        }
        if (!targets.empty()) {
            try {
                return *manifest_.value().find(choose_target(targets, "", host_).name);
            } catch (const Error& error) {
                throw error.within(fmt::format("cannot choose a target for `{}`", operand_.label))
                    .with_hint("name one, as in `FILE:TARGET`");
            }
        }
        const Platform here = host_.basic_facts().platform;
        return {.facts = facts_for(is_served(here) ? here : platforms[0])};
    }

    const DiffInput& operand_;
    const DiffInput& other_;
    HostProbe host_;
    interop::ImportScope scope_;
    std::string name_;
    std::optional<Manifest> manifest_;
};

} // namespace

void read_portable_files(DiffInput& before, DiffInput& after, const interop::ImportScope& parts,
                         const Session& session, bool only_named) {
    // A conda lock has a Python of its own, which the other side should be read for.
    const ForeignLock* last = foreign_lock_of(after);
    const bool last_leads =
        last != nullptr && !last->is_universal() &&
        (foreign_lock_of(before) == nullptr || foreign_lock_of(before)->is_universal());
    for (const bool is_old : {!last_leads, last_leads}) {
        DiffInput& operand = is_old ? before : after;
        if (operand.portable && operand.sides.empty() && (!only_named || !operand.target.empty())) {
            operand.sides = {
                PortableTarget(operand, is_old ? after : before, parts, session).read()};
            operand.sides[0].label = operand.label;
        }
    }
}

} // namespace lockstep
