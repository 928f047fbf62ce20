#include "project/manifest/first_targets.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "platforms/torch_choice.hpp"
#include "project/manifest/machines.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace lockstep {
namespace {

/// This machine in the place of one that a file is made for. With `has_twin`, the file has another
/// that differs in having CUDA.
TargetFacts on_host(TargetFacts host, const TargetFacts& machine, bool has_twin) {
    if (machine.cuda && !host.cuda && (has_twin || !host.rocm)) {
        host.cuda = machine.cuda;
        host.gpu = machine.gpu;
        host.rocm.reset();
    } else if (!machine.cuda && has_twin) {
        host.cuda.reset();
        host.gpu.clear();
    }
    host.glibc = machine.glibc ? machine.glibc : host.glibc;
    host.macos = machine.macos ? machine.macos : host.macos;
    host.cpu = machine.cpu.empty() ? host.cpu : machine.cpu;
    return host;
}

} // namespace

std::string first_target_name(const Session& session, const TargetFacts& facts) {
    return !session.named_targets.empty() ? session.named_target() : has_gpu(facts) ? "gpu" : "cpu";
}

FirstTargets::FirstTargets(const Session& session, const std::vector<TargetFacts>& machines)
    : session_(session), probe_(session.variables), host_(portable_facts(probe_.facts())) {
    std::map<std::pair<Platform, bool>, TargetFacts> kinds;
    for (const TargetFacts& machine : machines.empty() ? std::vector{host_} : machines) {
        kinds.try_emplace({machine.platform, machine.cuda.has_value()}, machine);
    }
    for (const auto& [kind, machine] : kinds) {
        const bool has_twin = kinds.contains({kind.first, !kind.second});
        Target target{to_string(machine.platform) + (has_twin && machine.cuda ? "-cuda" : ""),
                      machine};
        if (machine.platform == host_.platform) {
            target.facts = on_host(host_, machine, has_twin);
            target.name =
                (has_twin ? machine.cuda.has_value() : has_gpu(target.facts)) ? "gpu" : "cpu";
        }
        targets_.push_back(std::move(target));
    }
    const std::string named = session.named_target();
    const bool wants_cuda = contains_any(to_lower(named), {"gpu", "cuda"}) ||
                            (host_.cuda && !contains_any(to_lower(named), {"cpu"}));
    const auto rank = [&](const Target& target) {
        const Platform platform = target.facts.platform;
        return std::tuple(!named.starts_with(to_string(platform)), platform != host_.platform,
                          platform, target.facts.cuda.has_value() != wants_cuda);
    };
    std::ranges::stable_sort(targets_, {}, rank);
    if (!named.empty()) {
        targets_.resize(1);
        targets_[0].name = named;
    }
}

bool FirstTargets::has_gpu_on(Platform platform) const {
    return std::ranges::any_of(targets_, [platform](const Target& target) {
        return target.facts.platform == platform && has_gpu(target.facts);
    });
}

std::string FirstTargets::give_cuda(const std::string& name, Level level) {
    Target* target = first_where(targets_, [&name](const Target& one) { return one.name == name; });
    if (target == nullptr || has_gpu_on(target->facts.platform) ||
        contains_any(to_lower(session_.named_target()), {"cpu"})) {
        return "";
    }
    target->facts.cuda = level;
    if (target->facts.platform == host_.platform) {
        target->name = first_target_name(session_, target->facts);
    }
    return target->name;
}

void FirstTargets::check_host() const {
    if (targets_[0].facts.platform == host_.platform && !has_gpu_on(host_.platform)) {
        reject_lost_gpu(probe_, targets_[0].facts, session_.named_target(), "--target");
    }
}

std::string FirstTargets::manifest(const Project& project, const std::string& python) const {
    std::string text = starter_manifest(python, targets_[0].name, targets_[0].facts);
    for (std::size_t i = 1; i < targets_.size(); ++i) {
        text = add_target(text, project.manifest_file().name, targets_[i].name, targets_[i].facts);
    }
    return text;
}

} // namespace lockstep
