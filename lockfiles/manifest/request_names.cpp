#include "lockfiles/manifest/request_names.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/conda/match_spec.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/requirement.hpp"

namespace lockstep {

RequestName RequestName::of(Ecosystem list, std::string_view request) {
    return {list, list == Ecosystem::pypi ? pypi::Requirement::parse(trim(request)).name
                                          : conda::MatchSpec::parse(trim(request)).name};
}

std::vector<RequestName> request_names(const Requests& requests) {
    std::vector<RequestName> names;
    names.reserve(requests.pypi.size() + requests.conda.size());
    for (const pypi::Requirement& request : requests.pypi) {
        names.push_back({Ecosystem::pypi, request.name});
    }
    for (const conda::MatchSpec& request : requests.conda) {
        names.push_back({Ecosystem::conda, request.name});
    }
    return names;
}

bool same_project(const RequestName& a, const RequestName& b, const conda::ProjectNames& names) {
    if (a.list != b.list) {
        const bool a_is_conda = a.list == Ecosystem::conda;
        const std::string& conda_name = a_is_conda ? a.name : b.name;
        const std::string& project = a_is_conda ? b.name : a.name;
        return names.listed_project(conda_name) == project ||
               contains(names.conda_names_of(project), conda_name);
    }
    if (a.name == b.name || a.list == Ecosystem::pypi) {
        return a.name == b.name;
    }
    const std::string project = names.listed_project(a.name);
    return !project.empty() && project == names.listed_project(b.name);
}

bool is_named(const RequestName& request, std::string_view name, const conda::ProjectNames& names) {
    return same_project(request, {Ecosystem::pypi, pypi::normalize_name(trim(name))}, names) ||
           same_project(request, {Ecosystem::conda, to_lower(trim(name))}, names);
}

} // namespace lockstep
