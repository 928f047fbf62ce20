#include "resolver/candidates/strict_blas.hpp"

#include "lockfiles/lock/strict.hpp"
#include "platforms/torch_choice.hpp"

#include <algorithm>

namespace lockstep::resolver {

bool does_better_without_mkl(const ResolveRequest& request) {
    const TargetSpec& spec = request.spec;
    const auto names_mkl = [](const conda::MatchSpec& asked) {
        return asked.str().find("mkl") != std::string::npos;
    };
    return is_strict(spec) && spec.facts.platform == Platform::linux_64 && !has_gpu(spec.facts) &&
           spec.facts.ipu.empty() && std::ranges::none_of(spec.requests.conda, names_mkl) &&
           (request.previous == nullptr || !holds_mkl(*request.previous));
}

bool is_for_mkl(const conda::Record& record) {
    return record.build.find("mkl") != std::string::npos;
}

bool holds_mkl(const LockedTarget& target) {
    return std::ranges::any_of(target.packages,
                               [](const LockedPackage& package) { return package.name == "mkl"; });
}

} // namespace lockstep::resolver
