#include "compare/pip/finder.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "platforms/acceptance.hpp"
#include "resolver/candidates/rules.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::pip {
namespace {

pypi::Version python_of(const TargetSpec& spec) {
    const std::string plain =
        spec.python.substr(0, spec.python.size() - (spec.python.ends_with('t') ? 1 : 0));
    const auto version = pypi::Version::try_parse(plain);
    if (!version || version->release().size() < 2) {
        throw Error(ErrorCode::usage, fmt::format("cannot tell which Python `{}` has", spec.name),
                    {"pip uses the Python that runs it, and does not choose one"},
                    "name one, as in `--python 3.12`");
    }
    return version->release().size() == 2 ? pypi::Version::parse(plain + ".0") : *version;
}

/// pip ignores a Requires-Python that breaks PEP 440.
bool allows(const std::string& requires_python, const pypi::Version& python) try {
    return requires_python.empty() || pypi::SpecifierSet::parse(requires_python).contains(python);
} catch (const Error&) {
    return true;
}

/// Not yanked, then the version, then a wheel with the earliest tag, then the highest build tag.
bool is_better(const Offer* a, const Offer* b) {
    if (a->file->yanked.has_value() != b->file->yanked.has_value()) {
        return !a->file->yanked;
    }
    if (a->version != b->version) {
        return a->version > b->version;
    }
    if (a->tag_rank != b->tag_rank) {
        return a->tag_rank.value_or(SIZE_MAX) < b->tag_rank.value_or(SIZE_MAX);
    }
    return a->build > b->build;
}

} // namespace

Finder::Finder(const TargetSpec& spec, Sources& sources)
    : spec_(spec), sources_(sources), source_names_(resolver::find_links_sources(spec.sources)),
      python_(python_of(spec)), environment_(marker_environment(spec.facts, python_)),
      tags_(accepted_tags(
          spec.facts, {Level::parse(environment_.python_version), spec.python.ends_with('t')})) {
    append_all(source_names_, spec.sources.indexes);
}

void Finder::prefetch(const std::string& project) {
    for (const std::string& source : source_names_) {
        sources_.index(source).prefetch_files(project);
    }
}

Offer* Finder::admit(Offer offer) {
    const pypi::IndexFile& file = *offer.file;
    if (const auto wheel = pypi::WheelName::try_parse(file.filename)) {
        offer.version = wheel->version;
        offer.tag_rank = tags_.rank(wheel->tag_sets);
        offer.build = wheel->build;
        if (wheel->name != offer.project || !offer.tag_rank ||
            !pypi::Version::try_parse(split(file.filename, '-')[1])) {
            return nullptr;
        }
    } else if (const auto version = pypi::sdist_version(file.filename, offer.project)) {
        offer.version = *version;
    } else if (offer.url.empty()) {
        return nullptr;
    }
    return allows(file.requires_python, python_) ? &offers_.emplace_back(std::move(offer))
                                                 : nullptr;
}

const std::vector<Offer*>& Finder::offers_of(const std::string& project) {
    const auto [known, is_new] = by_project_.try_emplace(project);
    if (!is_new) {
        return known->second;
    }
    for (const std::string& source : source_names_) {
        WheelIndex& index = sources_.index(source);
        const auto cutoff = resolver::source_cutoff(spec_, source);
        for (const pypi::IndexFile& file : index.files(project)) {
            if (cutoff && file.upload_time > cutoff) {
                continue;
            }
            if (Offer* offer =
                    admit({.project = project, .file = &file, .index = &index, .source = source})) {
                known->second.push_back(offer);
            }
        }
    }
    // Of equally good files pip takes the last that it saw, so a later index beats an earlier one.
    std::ranges::reverse(known->second);
    std::ranges::stable_sort(known->second, is_better);
    return known->second;
}

std::vector<Offer*> Finder::matching(const std::string& project,
                                     const pypi::SpecifierSet& clauses) {
    std::vector<Offer*> found = offers_of(project);
    std::erase_if(found, [&](const Offer* offer) { return !clauses.contains(offer->version); });
    const auto is_prerelease = [](const Offer* offer) { return offer->version.is_prerelease(); };
    if (spec_.policy.prerelease == Prerelease::disallow ||
        (spec_.policy.prerelease != Prerelease::allow && !clauses.names_prerelease() &&
         !std::ranges::all_of(found, is_prerelease))) {
        std::erase_if(found, is_prerelease);
    }
    // PEP 592: a yanked file serves a pin that nothing else can.
    const auto is_yanked = [](const Offer* offer) { return offer->file->yanked.has_value(); };
    if (!clauses.is_pin() || !std::ranges::all_of(found, is_yanked)) {
        std::erase_if(found, is_yanked);
    }
    return found;
}

Offer* Finder::at_url(const std::string& project, const std::string& url) {
    const auto [known, is_new] = by_url_.try_emplace(url);
    if (is_new) {
        WheelIndex& index = sources_.direct(url);
        for (const pypi::IndexFile& file : index.files(project)) {
            known->second = admit({.project = project,
                                   .file = &file,
                                   .index = &index,
                                   .source = sources_.source_of(url),
                                   .url = without_credentials(url)});
        }
    }
    return known->second;
}

Offer::State Finder::open(Offer& offer) {
    if (offer.state != Offer::State::unopened) {
        return offer.state;
    }
    offer.state = Offer::State::usable;
    if (!offer.tag_rank) {
        offer.unread = "it is source code, which pip would have to build";
        return offer.state;
    }
    try {
        offer.metadata = &offer.index->metadata(*offer.file);
        if (offer.metadata->name != offer.project ||
            (offer.url.empty() && offer.metadata->version != offer.version)) {
            offer.state = Offer::State::mislabelled;
        }
    } catch (const Error& error) {
        if (error.code() == ErrorCode::invalid_source) {
            offer.state = Offer::State::invalid;
        }
        offer.unread = error.root_cause();
    }
    return offer.state;
}

} // namespace lockstep::pip
