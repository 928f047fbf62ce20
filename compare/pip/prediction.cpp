#include "compare/pip/prediction.hpp"

#include "base/lists.hpp"
#include "base/url.hpp"
#include "compare/pip/search.hpp"
#include "resolver/interface/source_reader.hpp"

namespace lockstep::pip {
namespace {

LockedPackage package_of(const Offer& offer) {
    const pypi::IndexFile& file = *offer.file;
    const LockedFile chosen = locked_file(file);
    return {.name = PackageName::of_project(offer.project),
            .version = offer.version,
            .source = SourceName(offer.source),
            .url = offer.url.empty() ? std::nullopt : std::optional(offer.url),
            .requires_python = Spelt<pypi::SpecifierSet>(offer.metadata != nullptr
                                                             ? offer.metadata->requires_python.str()
                                                             : file.requires_python),
            .details =
                offer.tag_rank ? LockedPackage::Details(LockedWheel{chosen}) : LockedSdist{chosen}};
}

Failure failure_of(const Outcome& outcome, Catalogue& catalogue) {
    Failure failure;
    if (outcome.gave_up) {
        failure.demands.emplace_back("it gives up, because too many combinations have failed");
    }
    for (const Demand* demand : outcome.clash) {
        if (demand->slot == python_slot && !catalogue.options({demand}, {}).empty()) {
            continue;
        }
        add_once(failure.demands, demand->sentence());
        if (!failure.unmet && demand->slot != python_slot && !demand->is_direct &&
            catalogue.options({demand}, {}).empty()) {
            failure.unmet = demand->requirement;
        }
    }
    return failure;
}

void add_packages(Prediction& prediction, const Outcome& outcome, Catalogue& catalogue) {
    std::map<std::string, LockedPackage> packages;
    for (const auto& [slot, offer] : outcome.chosen) {
        const auto [entry, is_new] = packages.try_emplace(offer->project, package_of(*offer));
        if (is_new && offer->metadata == nullptr) {
            prediction.unread.push_back({offer->project, offer->file->filename, offer->unread});
        }
        for (const std::string& extra : extras_in(slot)) {
            add_once(entry->second.extras, extra);
        }
        for (const Demand* demand : catalogue.demands_of(slot, *offer)) {
            if (demand->slot != python_slot && demand->slot != offer->project) {
                pypi::Requirement requirement = demand->requirement;
                requirement.url = without_credentials(requirement.url);
                add_once(entry->second.requirements, LockedRequirement(requirement.str()));
            }
        }
    }
    for (auto& entry : packages) {
        prediction.result.target.packages.push_back(std::move(entry.second));
    }
    prediction.result.is_partial = !prediction.unread.empty();
}

} // namespace

Prediction predict(const TargetSpec& spec, Sources& sources) {
    Finder finder(spec, sources);
    Catalogue catalogue(spec, finder);
    const Outcome outcome = search(catalogue);
    Prediction prediction{{.label = spec.name,
                           .origin = diff::Snapshot::Origin::prediction,
                           .target = {.spec = spec, .python = finder.python()}}};
    if (outcome.gave_up || !outcome.clash.empty()) {
        prediction.failure = failure_of(outcome, catalogue);
    }
    add_packages(prediction, outcome, catalogue);
    for (const Offer* offer : outcome.tried) {
        const auto chosen = outcome.chosen.find(offer->project);
        if (offer->file != nullptr && (chosen == outcome.chosen.end() || chosen->second != offer)) {
            prediction.rejected.push_back(offer->project + " " + offer->version.str());
        }
    }
    return prediction;
}

} // namespace lockstep::pip
