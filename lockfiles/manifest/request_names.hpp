#pragma once

#include "lockfiles/spec/target_spec.hpp"
#include "packages/conda/project_names.hpp"
#include "packages/ecosystem.hpp"

namespace lockstep {

/// The name that a request asks for, in its list's normal form.
struct RequestName {
    Ecosystem list = Ecosystem::pypi;
    std::string name;

    /// Reads a whole requirement or MatchSpec. Throws Error.
    static RequestName of(Ecosystem list, std::string_view request);
};

std::vector<RequestName> request_names(const Requests& requests);

/// Whether two requests are for one project, going by names alone.
bool same_project(const RequestName& a, const RequestName& b, const conda::ProjectNames& names);

/// Whether a name that a user gave, in either spelling, means this request.
bool is_named(const RequestName& request, std::string_view name, const conda::ProjectNames& names);

} // namespace lockstep
