#include "resolver/solve/encoding.hpp"

#include "base/lists.hpp"

namespace lockstep::resolver {
namespace {

Sat::Variable at(Sat::Variable first, std::size_t position) {
    return first + static_cast<Sat::Variable>(position);
}

Sat::Variable add_run(Sat& sat, std::size_t count) {
    const Sat::Variable first = sat.add_variable();
    for (std::size_t i = 1; i < count; ++i) {
        sat.add_variable();
    }
    return first;
}

/// A requirement binds every conda package of its project, and not only the one that stands in.
std::vector<const Candidate*> builds_ruled_out(const Dependency& dependency) {
    std::vector<const Candidate*> builds;
    const Package& project = *dependency.package;
    if (!dependency.requirement || project.conda_twins.size() < 2) {
        return builds;
    }
    for (const Package* twin : project.conda_twins) {
        for (const Candidate& build : twin->candidates) {
            if (build.is_build_of(project.name) && !dependency.requirement->specifiers.contains(
                                                       project_version(build.record()->version))) {
                builds.push_back(&build);
            }
        }
    }
    return builds;
}

} // namespace

// "At most one candidate" is a ladder, which takes linear space where pairs would take quadratic:
// rung i means that the installed candidate stands at position i or later. It also lets a
// dependency rule out everything beyond its range in one step.
Encoding::Block Encoding::block(const Package& package) {
    if (const auto known = blocks_.find(&package); known != blocks_.end()) {
        return known->second;
    }
    const std::size_t count = package.candidates.size();
    const Block added{add_run(sat_, count), add_run(sat_, count + 1)};
    blocks_.emplace(&package, added);
    for (std::size_t i = 0; i < count; ++i) {
        if (i > 0) {
            sat_.require(at(added.candidates, i), at(added.rungs, i));
        }
        if (i + 1 < count) {
            sat_.exclude(at(added.candidates, i), at(added.rungs, i + 1));
        }
        if (i > 1) {
            sat_.require(at(added.rungs, i), at(added.rungs, i - 1));
        }
    }
    exclude_conda_twins(package, added);
    return added;
}

void Encoding::exclude_conda_twins(const Package& package, const Block& own) {
    if (package.conda_twins.empty()) {
        return;
    }
    const Sat::Variable from_conda = sat_.add_variable();
    for (const Package* twin : package.conda_twins) {
        for (const Candidate& build : twin->candidates) {
            if (build.is_build_of(package.name)) {
                sat_.require(variable(build), from_conda);
            }
        }
    }
    for (const Candidate& candidate : package.candidates) {
        if (candidate.is_distribution()) {
            sat_.exclude(at(own.candidates, candidate.position), from_conda);
        }
    }
}

Sat::Variable Encoding::variable(const Candidate& candidate) {
    return candidate.package == nullptr
               ? root_
               : at(block(*candidate.package).candidates, candidate.position);
}

Sat::Variables Encoding::variables(const Package& package, const Positions& positions) {
    const Sat::Variable first = block(package).candidates;
    return transformed(positions, [&](std::size_t position) { return at(first, position); });
}

Sat::Variable Encoding::variable(const Dependency& dependency) {
    if (const auto known = dependencies_.find(&dependency); known != dependencies_.end()) {
        return known->second;
    }
    const Package& package = *dependency.package;
    const Block target = block(package);
    const Sat::Variable holds = sat_.add_variable();
    dependencies_.emplace(&dependency, holds);
    if (package.name == waived_) {
        return holds;
    }
    const Positions& matches = dependency.matches;
    if (dependency.is_constraint) {
        // No rungs here: two constraints with disjoint ranges both hold if the package is absent.
        for (const Candidate& candidate : package.candidates) {
            if (!dependency.allows(candidate.position)) {
                sat_.exclude(holds, at(target.candidates, candidate.position));
            }
        }
    } else if (!package.failure && !package.is_withheld) {
        sat_.require(holds, variables(package, matches));
        if (!matches.empty()) {
            sat_.require(holds, at(target.rungs, matches.front()));
            sat_.exclude(holds, at(target.rungs, matches.back() + 1));
        }
    }
    for (const Candidate* build : builds_ruled_out(dependency)) {
        sat_.exclude(holds, variable(*build));
    }
    for (const std::string& extra : dependency.extras()) {
        sat_.exclude(holds, without_extra(package, extra));
    }
    return holds;
}

/// Can be true only while nothing that is installed asks for the extra.
Sat::Variable Encoding::without_extra(const Package& package, const std::string& extra) {
    const auto [entry, added] = extras_.try_emplace({&package, extra});
    return added ? entry->second = sat_.add_variable() : entry->second;
}

/// Can be true only while no candidate that meets a condition's test is installed.
Sat::Variable Encoding::unmet(const Dependency& test) {
    const auto [entry, added] = unmet_.try_emplace(&test);
    if (added) {
        entry->second = sat_.add_variable();
        for (const std::size_t position : test.matches) {
            sat_.exclude(entry->second, variable(test.package->candidates[position]));
        }
    }
    return entry->second;
}

void Encoding::add_clause(Sat::Variable owner, const Package* package, const Edge& edge,
                          Sat::Variables excuses) {
    if (!edge.extra.empty()) {
        excuses.push_back(without_extra(*package, edge.extra));
    }
    for (const std::size_t position : edge.unless_python) {
        excuses.push_back(variable(python_->candidates[position]));
    }
    for (const Dependency* test : edge.when) {
        excuses.push_back(unmet(*test));
    }
    if (const Sat::Variable holds = variable(*edge.dependency); excuses.empty()) {
        sat_.require(owner, holds);
    } else {
        excuses.push_back(holds);
        sat_.require(owner, excuses);
    }
}

void Encoding::add_edge(const Candidate& candidate, const Edge& edge, Sat::Variables excuses) {
    add_clause(variable(candidate), candidate.package, edge, std::move(excuses));
}

Sat::Variable Encoding::request(const Edge& edge) {
    const auto [entry, added] = requests_.try_emplace(&edge);
    if (added) {
        entry->second = sat_.add_variable();
        add_clause(entry->second, nullptr, edge, {});
    }
    return entry->second;
}

void Encoding::forbid(const Candidate& candidate) {
    sat_.require(variable(candidate), Sat::Variables());
}

Candidate* Encoding::chosen(Package& package) {
    const Sat::Variable first = block(package).candidates;
    return first_where(package.candidates, [&](const Candidate& candidate) {
        return sat_.is_true(at(first, candidate.position));
    });
}

} // namespace lockstep::resolver
