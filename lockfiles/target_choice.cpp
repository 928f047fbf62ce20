#include "lockfiles/target_choice.hpp"

#include "base/document/toml_text.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/lock.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "platforms/cpu_levels.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <tuple>

namespace lockstep {
namespace {

using Targets = std::vector<const TargetSpec*>;

bool has_accelerator(const TargetFacts& facts) {
    return facts.cuda || facts.rocm || !facts.ipu.empty();
}

bool asks_for_poptorch(const TargetSpec& target) {
    return std::ranges::count(target.requests.pypi, "poptorch", &pypi::Requirement::name) > 0;
}

std::string needs(const std::string& wanted, const std::string& present) {
    return fmt::format("needs {}, and this machine has {}", wanted, present);
}

/// Why the target's programs cannot start on the host, or "".
std::string basic_misfit(const TargetFacts& target, const TargetFacts& host) {
    if (target.platform != host.platform) {
        return fmt::format("is for platform {}, and this machine is {}", to_string(target.platform),
                           to_string(host.platform));
    }
    if (target.glibc && target.glibc > host.glibc) {
        return needs("glibc " + target.glibc->str(), host.glibc ? host.glibc->str() : "none");
    }
    if (cpu_rank(target.cpu) > cpu_rank(host.cpu)) {
        return needs("cpu level " + target.cpu, host.cpu.empty() ? "the baseline" : host.cpu);
    }
    return "";
}

/// Code for a compute capability also runs on the later ones of its major version.
bool serves_a_gpu(const TargetFacts& target, const TargetFacts& host) {
    const auto serves = [](Level built, Level present) {
        return built.major == present.major && built.minor <= present.minor;
    };
    return target.gpu.empty() || host.gpu.empty() ||
           std::find_first_of(target.gpu.begin(), target.gpu.end(), host.gpu.begin(),
                              host.gpu.end(), serves) != target.gpu.end();
}

std::vector<std::string> accelerator_misfits(const TargetFacts& target, const TargetFacts& host) {
    std::vector<std::string> misfits;
    if (target.cuda && !host.cuda) {
        misfits.push_back(needs("an NVIDIA GPU with CUDA " + target.cuda->str(), "none"));
    } else if (target.cuda && host.cuda && target.cuda > host.cuda) {
        misfits.push_back(
            needs("a driver for CUDA " + target.cuda->str(), "one for " + host.cuda->str()));
    }
    if (!serves_a_gpu(target, host)) {
        misfits.push_back(
            needs("a GPU of compute capability " + list_in_words(to_strings(target.gpu), "or"),
                  list_in_words(to_strings(host.gpu))) +
            " (add that to its `gpu` and lock again)");
    }
    if (target.rocm && target.rocm > host.rocm) {
        misfits.push_back(needs("an AMD GPU with ROCm " + target.rocm->str(),
                                host.rocm ? "ROCm " + host.rocm->str() : "none"));
    }
    if (!target.ipu.empty() && host.ipu.empty()) {
        misfits.push_back(needs("IPUs", "none"));
    } else if (!target.ipu.empty() && host.ipu != any_poplar_sdk &&
               !poplar_sdk_matches(target.ipu, host.ipu)) {
        misfits.push_back(needs("Poplar SDK " + target.ipu, host.ipu));
    }
    return misfits;
}

std::string misfit(const TargetSpec& target, const HostFacts& host) {
    std::string reason = basic_misfit(target.facts, host.basic_facts());
    if (reason.empty() && has_accelerator(target.facts)) {
        reason = join(accelerator_misfits(target.facts, host.facts()), "; it ");
    }
    return reason;
}

/// Higher is better. A target that asks for poptorch counts as an IPU target even without `ipu`.
auto merit(const TargetSpec& target, const HostFacts& host) {
    const TargetFacts& facts = target.facts;
    int accelerator = has_accelerator(facts) ? 1 : 0;
    if (accelerator == 0 && asks_for_poptorch(target)) {
        accelerator = host.facts().ipu.empty() ? -1 : 1;
    }
    return std::tuple(accelerator, facts.cuda, facts.rocm, facts.glibc, cpu_rank(facts.cpu),
                      target.is_default);
}

std::string targets_in_words(const Targets& targets) {
    return list_in_words(each_in_backticks(transformed(targets, &TargetSpec::name)));
}

std::string named_target(const Targets& targets, const std::string& requested) {
    for (const TargetSpec* target : targets) {
        if (to_lower(target->name) == to_lower(requested)) {
            return target->name;
        }
    }
    // With a digit, a near name is that of other hardware: `h100` and `a100`, or `l4` and `l40`.
    const auto close = std::ranges::any_of(requested, is_digit)
                           ? std::nullopt
                           : nearest(requested, transformed(targets, &TargetSpec::name));
    throw Error(ErrorCode::usage, "there is no target `" + requested + "`",
                {(targets.size() == 1 ? "the only target is " : "the targets are ") +
                 targets_in_words(targets)},
                close
                    ? "did you mean `" + *close + "`?"
                    : fmt::format("to add it, run `lockstep probe --add {}` on one of its machines",
                                  shell_quote(requested)));
}

Error none_fits(const Targets& targets, const HostFacts& host) {
    std::vector<std::string> causes;
    std::string hint =
        "add this machine with `lockstep probe --add NAME`, then run `lockstep lock`";
    std::string installable;
    for (const TargetSpec* target : targets) {
        causes.push_back("`" + target->name + "` " + misfit(*target, host));
        if (installable.empty() && basic_misfit(target->facts, host.basic_facts()).empty()) {
            installable = target->name;
        }
    }
    if (!installable.empty()) {
        hint = "on a login node, pass `--target " + installable + "`; otherwise " + hint;
    }
    return {ErrorCode::unsupported, "no target fits this machine", std::move(causes), hint};
}

std::string reason_for(const TargetSpec& chosen, const Targets& targets, std::size_t fitting,
                       const HostFacts& host) {
    std::string reason = fitting > 1          ? "the best fit for this machine"
                         : targets.size() > 1 ? "the only one that fits this machine"
                                              : "the only target";
    // An accelerator that would sit idle is worth a word.
    for (const TargetSpec* other : targets) {
        if (!has_accelerator(chosen.facts) && has_accelerator(other->facts) &&
            other->facts.platform == chosen.facts.platform && has_accelerator(host.facts())) {
            reason += "; `" + other->name + "` " + misfit(*other, host);
        }
    }
    return host.described_by().empty() ? reason : reason + ", going by `LOCKSTEP_HOST`";
}

} // namespace

Targets specs_of(const Manifest& manifest) {
    return transformed(manifest.targets, [](const TargetSpec& spec) { return &spec; });
}

Targets specs_of(const Lock& lock) {
    return transformed(lock.targets, [](const LockedTarget& section) { return &section.spec; });
}

TargetChoice choose_target(const Targets& targets, const std::string& requested,
                           const HostFacts& host) {
    if (!requested.empty()) {
        return {named_target(targets, requested), ""};
    }
    Targets best;
    std::size_t fitting = 0;
    for (const TargetSpec* target : targets) {
        if (!misfit(*target, host).empty()) {
            continue;
        }
        ++fitting;
        if (!best.empty() && merit(*target, host) > merit(*best.front(), host)) {
            best.clear();
        }
        if (best.empty() || merit(*target, host) == merit(*best.front(), host)) {
            best.push_back(target);
        }
    }
    if (best.empty()) {
        throw none_fits(targets, host);
    }
    if (best.size() > 1) {
        const TargetSpec& first = *best.front();
        throw Error(ErrorCode::usage,
                    "targets " + targets_in_words(best) + " fit this machine equally well", {},
                    fmt::format("choose one with `--target {}` or `LOCKSTEP_TARGET`, or for good "
                                "with `default = true` under `{}`{}",
                                first.name,
                                first.manifest.heading("targets." + toml_key(first.name)),
                                first.is_default ? " alone" : ""));
    }
    return {best.front()->name, reason_for(*best.front(), targets, fitting, host)};
}

std::string start_obstacle(const TargetSpec& target, const HostFacts& host) {
    const std::string reason = basic_misfit(target.facts, host.basic_facts());
    return reason.empty() ? "" : "it " + reason;
}

std::vector<std::string> check_installable(const TargetSpec& target, const HostFacts& host) {
    const std::string subject = "target `" + target.name + "` ";
    if (const std::string obstacle = start_obstacle(target, host); !obstacle.empty()) {
        throw Error(ErrorCode::unsupported, subject + "cannot run on this machine", {obstacle},
                    "install it on one of its own machines, or add this one with "
                    "`lockstep probe --add NAME`");
    }
    if (!has_accelerator(target.facts)) {
        return {};
    }
    std::vector<std::string> missing = accelerator_misfits(target.facts, host.facts());
    for (std::string& reason : missing) {
        reason.insert(0, subject);
    }
    return missing;
}

} // namespace lockstep
