#include "resolver/align/holdings.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/conda_needs.hpp"
#include "packages/conda/condition.hpp"
#include "packages/pypi/name.hpp"
#include "platforms/acceptance.hpp"

#include <deque>

namespace lockstep::resolver {

bool Holdings::Need::admits(const Entry& other) const {
    if (parsed.index() == 0 && ecosystem == Ecosystem::conda) {
        parsed = conda::MatchSpec::parse(text);
    } else if (parsed.index() == 0) {
        parsed = pypi::Requirement::parse(text, pypi::Strictness::lenient);
    }
    if (const auto* spec = std::get_if<conda::MatchSpec>(&parsed)) {
        const conda::Version* own = other.package->version.conda();
        const auto version = own != nullptr ? *own : conda::Version::try_parse(other.release.str());
        return version && spec->version.contains(*version);
    }
    const auto& requirement = std::get<pypi::Requirement>(parsed);
    const auto version = other.package->version.pep440();
    return requirement.url.empty() && version && requirement.specifiers.contains(*version);
}

Holdings::Holdings(const LockedTarget& section) : section_(section) {
    std::set<Subject> mixed;
    for (const LockedPackage& package : section.packages) {
        const Subject subject = Subject::of(package);
        const Entry entry{&package, subject.release(package.version),
                          subject.ecosystem == Ecosystem::pypi || subject.name == "python"};
        const Entry& first = entries_.try_emplace(subject, entry).first->second;
        if (std::is_neq(first.release.compare(entry.release))) {
            mixed.insert(subject);
        }
        if (package.is_conda()) {
            conda_subjects_[package.name] = subject;
        }
    }
    std::erase_if(entries_, [&](const auto& each) { return mixed.contains(each.first); });

    const auto add = [this](const auto& texts, Need need) {
        for (const auto& text : texts) {
            need.text = text.str();
            if (need.ecosystem == Ecosystem::conda && conda::may_be_conditional(need.text) &&
                !condition_holds(conda::MatchSpec::parse(need.text), section_)) {
                continue;
            }
            if (Entry* entry = entry_named_by(need)) {
                entry->needs.push_back(need);
            }
        }
    };
    for (const LockedPackage& package : section.packages) {
        add(package.requirements, {.from = &package});
        if (const LockedConda* build = package.conda()) {
            add(build->depends, {.from = &package, .ecosystem = Ecosystem::conda});
            for (const auto& [extra, specs] : build->extra_depends) {
                if (contains(build->extras, extra)) {
                    add(specs, {.from = &package, .ecosystem = Ecosystem::conda});
                }
            }
            add(build->constrains,
                {.from = &package, .ecosystem = Ecosystem::conda, .installs = false});
        }
    }
    add_manifest_needs();
    measure_depths();
}

bool Holdings::meets(const Wish& wish) const {
    const Entry* entry = find(wish.subject);
    return entry == nullptr || wish.allows(entry->release);
}

Holdings::Entry* Holdings::entry_named_by(const Need& need) {
    if (need.ecosystem == Ecosystem::pypi) {
        const std::string project = pypi::normalize_name(leading_word(need.text, "-_."));
        return find_in(entries_, Subject{Ecosystem::pypi, project});
    }
    const Subject* subject = find_in(conda_subjects_, conda::leading_name(need.text));
    return subject != nullptr ? find_in(entries_, *subject) : nullptr;
}

void Holdings::add_manifest_needs() {
    const TargetSpec& spec = section_.spec;
    const auto add = [this](const std::string& text, Need need) {
        need.text = *stated_.insert(text).first;
        if (Entry* entry = entry_named_by(need)) {
            entry->is_major = true;
            entry->needs.push_back(std::move(need));
        }
    };
    for (const conda::MatchSpec& request : spec.requests.conda) {
        if (condition_holds(request, section_)) {
            add(request.str(), {.ecosystem = Ecosystem::conda, .parsed = request});
        } else {
            stated_.insert(request.str());
        }
    }
    const auto environment =
        marker_environment(spec.facts, section_.python.value_or(pypi::Version()));
    for (const auto* list :
         {&spec.requests.pypi, &spec.policy.constraints, &spec.policy.overrides}) {
        for (const pypi::Requirement& each : *list) {
            if (each.marker.evaluate(environment)) {
                add(each.str(), {.installs = list == &spec.requests.pypi, .parsed = each});
            }
        }
    }
}

void Holdings::measure_depths() {
    std::multimap<const Entry*, Entry*> dependencies;
    for (auto& [subject, entry] : entries_) {
        for (const Need& need : entry.needs) {
            if (need.installs) {
                dependencies.emplace(need.from != nullptr ? find(Subject::of(*need.from)) : nullptr,
                                     &entry);
            }
        }
    }
    std::set<const Entry*> seen;
    for (std::deque<const Entry*> waiting{nullptr}; !waiting.empty(); waiting.pop_front()) {
        const Entry* parent = waiting.front();
        for (auto [each, end] = dependencies.equal_range(parent); each != end; ++each) {
            // Python is decided before everything.
            if (Entry* child = each->second;
                child->package->name != "python" && seen.insert(child).second) {
                child->depth = parent != nullptr ? parent->depth + 1 : 1;
                waiting.push_back(child);
            }
        }
    }
}

} // namespace lockstep::resolver
