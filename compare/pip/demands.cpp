#include "compare/pip/demands.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::pip {

std::string project_in(const Slot& slot) {
    return slot.substr(0, slot.find('['));
}

std::vector<std::string> extras_in(const Slot& slot) {
    const std::size_t open = slot.find('[');
    if (open == std::string::npos) {
        return {};
    }
    const auto names = split(std::string_view(slot).substr(open + 1, slot.size() - open - 2), ',');
    return {names.begin(), names.end()};
}

bool Demand::accepts(const Offer& offer) const {
    return is_direct ? exact == &offer : requirement.specifiers.contains(offer.version);
}

std::string Demand::sentence() const {
    pypi::Requirement shown = requirement;
    shown.url = without_credentials(shown.url);
    const std::string what = slot == python_slot ? "Python " + requirement.specifiers.str()
                                                 : "`" + shown.str_without_marker() + "`";
    return parent == nullptr
               ? "you ask for " + what
               : fmt::format("{} {} needs {}", parent_slot, parent->version.str(), what);
}

Catalogue::Catalogue(const TargetSpec& spec, Finder& finder)
    : spec_(spec), finder_(finder),
      python_{
          .project = Slot(python_slot), .version = finder.python(), .state = Offer::State::usable} {
    for (const pypi::Requirement& request : spec.requests.pypi) {
        if (request.marker.evaluate(finder.environment())) {
            const std::size_t first = requests_.size();
            add(requests_, request, "", nullptr);
            request_order_.emplace(requests_[first]->slot, first);
        }
    }
    std::ranges::stable_partition(
        requests_, [](const Demand* demand) { return demand->requirement.extras.empty(); });
}

std::size_t Catalogue::request_order(const Slot& slot) const {
    const auto found = request_order_.find(slot);
    return found == request_order_.end() ? SIZE_MAX : found->second;
}

/// A requirement with extras limits the plain project too, if it limits anything.
void Catalogue::add(Demands& demands, const pypi::Requirement& requirement, const Slot& parent_slot,
                    Offer* parent) {
    Demand demand{requirement.name, requirement, !requirement.url.empty(),
                  nullptr,          parent_slot, parent};
    if (demand.is_direct) {
        demand.exact = finder_.at_url(requirement.name, requirement.url);
    } else {
        finder_.prefetch(requirement.name);
    }
    if (!requirement.extras.empty()) {
        if (demand.is_direct || !requirement.specifiers.empty()) {
            Demand& plain = all_.emplace_back(demand);
            plain.requirement.extras.clear();
            demands.push_back(&plain);
        }
        demand.slot += "[" + join(requirement.extras, ",") + "]";
    }
    demands.push_back(&all_.emplace_back(std::move(demand)));
}

const Demands& Catalogue::demands_of(const Slot& slot, Offer& offer) {
    const auto [known, is_new] = by_parent_.try_emplace({slot, &offer});
    Demands& demands = known->second;
    if (!is_new) {
        return demands;
    }
    std::vector<std::string> extras = extras_in(slot);
    if (!extras.empty()) {
        pypi::Requirement same{.name = offer.project};
        demands.push_back(
            &all_.emplace_back(Demand{offer.project, std::move(same), true, &offer, slot, &offer}));
    }
    if (offer.metadata == nullptr) {
        return demands;
    }
    const pypi::Metadata& metadata = *offer.metadata;
    if (extras.empty() && !metadata.requires_python.empty()) {
        pypi::Requirement python{.name = Slot(python_slot), .specifiers = metadata.requires_python};
        demands.push_back(&all_.emplace_back(
            Demand{Slot(python_slot), std::move(python), false, nullptr, slot, &offer}));
    }
    std::erase_if(extras, [&](const std::string& extra) {
        return !std::ranges::binary_search(metadata.provides_extra, extra);
    });
    if (extras.empty()) {
        extras.emplace_back();
    }
    for (const pypi::Requirement& requirement : metadata.requires_dist) {
        if (std::ranges::any_of(extras, [&](const std::string& extra) {
                return requirement.marker.evaluate(finder_.environment(), extra);
            })) {
            add(demands, requirement, slot, &offer);
        }
    }
    return demands;
}

std::vector<Offer*> Catalogue::options(const Demands& on_slot, const Demands& on_base) {
    if (on_slot.empty()) {
        return {};
    }
    const std::string& project = on_slot[0]->requirement.name;
    std::vector<pypi::Specifier> clauses;
    std::optional<Offer*> only = project == python_slot ? std::optional(&python_) : std::nullopt;
    for (const pypi::Requirement& constraint : spec_.policy.constraints) {
        if (constraint.name == project && constraint.marker.evaluate(finder_.environment())) {
            append_all(clauses, constraint.specifiers.clauses());
            only = constraint.url.empty() ? only : finder_.at_url(project, constraint.url);
        }
    }
    const pypi::SpecifierSet constraints(clauses);
    for (const Demands* demands : {&on_base, &on_slot}) {
        for (const Demand* demand : *demands) {
            append_all(clauses, demand->requirement.specifiers.clauses());
            only = demand->is_direct ? demand->exact : only;
        }
    }
    if (!only) {
        return finder_.matching(project, pypi::SpecifierSet(std::move(clauses)));
    }
    Offer* offer = *only;
    const bool fits =
        offer != nullptr && constraints.contains(offer->version) &&
        std::ranges::all_of(on_slot, [&](const Demand* demand) { return demand->accepts(*offer); });
    return fits ? std::vector{offer} : std::vector<Offer*>{};
}

} // namespace lockstep::pip
