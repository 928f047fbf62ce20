#include "project/lock/blocking_groups.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/selection.hpp"
#include "lockfiles/manifest/request_names.hpp"
#include "lockfiles/spec/groups.hpp"

#include <fmt/format.h>
#include <set>
#include <span>

namespace lockstep {
namespace {

using GroupRequest = std::pair<std::string, std::string>; ///< a group, and a package's name

bool is_fault_of_packages(const Error& failure) {
    using enum ErrorCode;
    return contains(std::vector{no_solution, not_found, invalid_source, process, unsupported},
                    failure.code());
}

class GroupTrials {
public:
    GroupTrials(const Project& project, const Manifest& manifest, const LockOptions& options,
                const Session& session)
        : project_(project), manifest_(manifest), options_(options),
          quiet_(session.variables, silence_) {
        quiet_.mirrors = session.mirrors;
        quiet_.offline = session.offline;
        quiet_.no_config = session.no_config;
        quiet_.no_build = session.no_build;
    }

    /// Keeps the requests if they can be locked beside those that are kept already.
    bool try_keeping(std::span<const GroupRequest> more) {
        std::set<GroupRequest> taken = kept_;
        taken.insert(more.begin(), more.end());
        Manifest trial = manifest_;
        for (TargetSpec& spec : trial.targets) {
            spec.requests = ungrouped_requests(spec);
            for (auto& group : spec.groups) {
                const auto is_left = [&](const auto& request) {
                    return !taken.contains({group.first, request.name});
                };
                std::erase_if(group.second.pypi, is_left);
                std::erase_if(group.second.conda, is_left);
            }
            fold_groups(spec);
        }
        try {
            plan_lock(project_, trial, options_, quiet_);
        } catch (const Error& failure) {
            if (is_fault_of_packages(failure)) {
                return false;
            }
            throw;
        }
        kept_ = std::move(taken);
        return true;
    }

    /// Halves requests that are known to fail together, until each that is to blame stands alone.
    void blame(std::span<const GroupRequest> failing,
               std::map<std::string, std::vector<std::string>>& blamed) {
        if (failing.size() == 1) {
            blamed[failing.front().first].push_back(failing.front().second);
            return;
        }
        const std::size_t middle = failing.size() / 2;
        for (const auto half : {failing.first(middle), failing.subspan(middle)}) {
            if (!try_keeping(half)) {
                blame(half, blamed);
            }
        }
    }

private:
    const Project& project_;
    const Manifest& manifest_;
    const LockOptions& options_;
    Reporter silence_;
    Session quiet_;
    std::set<GroupRequest> kept_;
};

} // namespace

std::map<std::string, std::vector<std::string>>
blocking_groups(const Project& project, const Manifest& manifest, const LockOptions& options,
                const Error& failure, const Session& session) try {
    std::vector<GroupRequest> requests;
    for (const bool is_default : {true, false}) {
        for (const TargetSpec& spec : manifest.targets) {
            for (const auto& [group, asked] : spec.groups) {
                for (const RequestName& request : request_names(asked)) {
                    if (contains(spec.default_groups, group) == is_default) {
                        add_once(requests, {group, request.name});
                    }
                }
            }
        }
    }
    std::map<std::string, std::vector<std::string>> blamed;
    if (!requests.empty() && is_fault_of_packages(failure)) {
        if (GroupTrials trials(project, manifest, options, session); trials.try_keeping({})) {
            trials.blame(requests, blamed);
        }
    }
    return blamed;
} catch (const Error&) {
    return {}; // a trial has met some other trouble, such as the network's
}

Error with_blamed_groups(const Error& failure, const Project& project, const Manifest& manifest,
                         const LockOptions& options, const Session& session) {
    std::vector<std::string> groups;
    std::vector<std::string> commands;
    for (const auto& [group, names] :
         blocking_groups(project, manifest, options, failure, session)) {
        groups.push_back(group);
        commands.push_back(fmt::format("lockstep remove {}--group {} {}",
                                       groups.size() == 1 ? "" : "--no-lock ", group,
                                       join(names, " ")));
    }
    if (groups.empty()) {
        return failure;
    }
    return failure.with_further_hint(
        fmt::format("the fault lies with {}; to lock the rest, run\n{}", groups_in_words(groups),
                    join({commands.rbegin(), commands.rend()}, " && ")));
}

} // namespace lockstep
