#include "resolver/candidates/wheel_candidates.hpp"

#include "base/error.hpp"
#include "base/url.hpp"
#include "packages/pypi/name.hpp"
#include "resolver/candidates/best_files.hpp"
#include "resolver/candidates/locked_choice.hpp"
#include "resolver/candidates/pins.hpp"
#include "resolver/candidates/source_candidates.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

using Reason = Rejection::Reason;

std::vector<std::string> find_links_of(const std::string& project, const Rules& rules) {
    std::vector<std::string> sources;
    if (!rules.spec().sources.package_index.contains(project)) {
        for (const std::string& location : rules.spec().sources.find_links) {
            sources.push_back(std::string(find_links_prefix) + location);
        }
    }
    return sources;
}

/// The URL to which the manifest ties a project, or "".
std::string manifest_url(const std::string& project, const Rules& rules) {
    for (const auto* list : {&rules.spec().policy.overrides, &rules.spec().requests.pypi,
                             &rules.spec().policy.constraints}) {
        for (const pypi::Requirement* requirement : rules.about(*list, project)) {
            if (!requirement->url.empty()) {
                return requirement->url;
            }
        }
    }
    return "";
}

/// These names are taken on PyPI by sdists whose only job is to fail and name the right project.
bool is_placeholder(std::string_view project) {
    return project == "pytorch" || project == "sklearn";
}

/// Sorts the files of one project into candidates and, if it `explains`, rejections.
class Listing {
public:
    Listing(Package& package, const Rules& rules, const PythonScope& python, bool explains)
        : package_(package), rules_(rules), python_(python), explains_(explains),
          locked_(package.name, rules),
          constraints_(rules.about(rules.spec().policy.constraints, package.name)),
          stated_(constraints_) {
        for (const auto* list : {&rules.spec().requests.pypi, &rules.spec().policy.overrides}) {
            const auto more = rules.about(*list, package.name);
            stated_.insert(stated_.end(), more.begin(), more.end());
        }
    }

    /// Gives whether the source has the project at all.
    bool read(const std::string& source) {
        WheelIndex& index = rules_.sources().index(source);
        const auto files = explains_ || !package_.conda_twins.empty()
                               ? index.files(package_.name)
                               : index.fitting_files(package_.name, python_.shared_tags());
        const auto cutoff = rules_.cutoff_for(source);
        if (files.empty()) {
            return false;
        }
        if (cutoff && std::none_of(files.begin(), files.end(),
                                   [](const auto& file) { return file.upload_time; })) {
            throw Error(
                ErrorCode::invalid_input,
                fmt::format("cannot apply `exclude-newer` to `{}`", package_.name),
                {fmt::format("`{}` gives no upload dates", without_credentials(source))},
                fmt::format("to take its files whatever their age, add this to lockstep.toml:\n"
                            "exclude-newer-exempt = [\"{}\"]",
                            without_credentials(source)));
        }
        package_.sources.push_back(source);
        Candidate candidate{.index = &index, .source = source};
        for (const pypi::IndexFile& file : files) {
            candidate.file = &file;
            consider(candidate, cutoff);
        }
        return true;
    }

    void read_url(const std::string& url) {
        if (const PackageKind kind = rules_.request().source_reader->kind_of(url);
            kind != PackageKind::wheel) {
            add_source({.source = rules_.sources().source_of(url), .url = url, .kind = kind});
            return;
        }
        WheelIndex& index = rules_.sources().direct(url);
        for (const pypi::IndexFile& file : index.files(package_.name)) {
            const auto wheel = pypi::WheelName::try_parse(file.filename);
            if (wheel && wheel->name != package_.name) {
                throw Error(
                    ErrorCode::invalid_input,
                    fmt::format("the file given for `{}` holds `{}`", package_.name, wheel->name),
                    {fmt::format("it is `{}`", file.filename)}, "correct the name before the `@`");
            }
            Candidate candidate{.file = &file,
                                .index = &index,
                                .source = rules_.sources().source_of(url),
                                .url = url};
            consider(candidate, std::nullopt);
        }
    }

    /// A faulty URL in metadata rules out only the releases that name it, which may have been read
    /// merely ahead of need.
    void offer_url(const std::string& url) {
        try {
            read_url(url);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::invalid_input || url.starts_with("git+")) {
                package_.candidates.push_back(
                    {.url = url, .kind = PackageKind::sdist, .failure = std::current_exception()});
            }
        }
    }

    void add_stand_ins() {
        for (Package* twin : package_.conda_twins) {
            std::set<pypi::Version> versions;
            for (const Candidate& build : twin->candidates) {
                if (build.project == package_.name) {
                    versions.insert(project_version(build.record->version));
                }
            }
            for (const pypi::Version& version : versions) {
                const auto wheel = any_wheel_.find(version);
                Candidate candidate =
                    wheel == any_wheel_.end() ? Candidate{.version = version} : wheel->second;
                candidate.version = version;
                candidate.stand_in = twin;
                package_.candidates.push_back(std::move(candidate));
            }
        }
    }

    void finish() {
        auto& candidates = package_.candidates;
        best_.add_to(package_, from_source_);
        std::vector<std::tuple<bool, int, std::size_t, int, std::size_t>> keys;
        keys.reserve(candidates.size());
        std::size_t release = 0;
        for (std::size_t position = 0; position < candidates.size(); ++position) {
            Candidate& candidate = candidates[position];
            candidate.package = &package_;
            candidate.position = position;
            if (std::is_neq(candidate.version.compare_public(candidates[release].version))) {
                release = position;
            }
            const bool is_sdist = candidate.is_source() && candidate.url.empty();
            const int form = candidate.is_wheel() ? 0 : 1 + static_cast<int>(is_sdist);
            keys.emplace_back(from_source_ && !is_sdist, tier_of(candidate), release, form,
                              position);
        }
        std::sort(keys.begin(), keys.end());
        for (const auto& key : keys) {
            package_.preference.push_back(std::get<4>(key));
        }
    }

private:
    void add_source(Candidate candidate) {
        if (candidate.kind == PackageKind::sdist) {
            candidate.index = &rules_.sources().direct(candidate.url);
            candidate.file = &candidate.index->files(package_.name).front();
        }
        read_source(candidate, package_.name, rules_);
        for (const pypi::Requirement* constraint : constraints_) {
            if (candidate.has_version && !constraint->specifiers.contains(candidate.version)) {
                package_.rejections.push_back(
                    {Reason::constraint, constraint->str(), candidate.version, candidate.file});
                return;
            }
        }
        package_.candidates.push_back(std::move(candidate));
    }

    int tier_of(const Candidate& candidate) const {
        if (!candidate.url.empty()) {
            return 6;
        }
        if (locked_.keeps(candidate)) {
            return 0;
        }
        if (locked_.is_release(candidate.version)) {
            return 1;
        }
        const bool late = candidate.version.is_prerelease() &&
                          rules_.spec().policy.prerelease != Prerelease::allow;
        return 2 + (late ? 1 : 0) +
               (candidate.is_distribution() ||
                        published_.contains(candidate.version.without_local())
                    ? 0
                    : 2);
    }

    bool allows_prereleases() const {
        const Prerelease policy = rules_.spec().policy.prerelease;
        if (policy == Prerelease::explicit_only) {
            return std::any_of(stated_.begin(), stated_.end(), [](const auto* stated) {
                return stated->specifiers.names_prerelease();
            });
        }
        return policy != Prerelease::disallow;
    }

    /// PEP 592: a yanked file is taken only when it is pinned, here by the manifest or the lock.
    bool allows_yanked(const Candidate& candidate) const {
        return locked_.is_file_of(candidate) ||
               std::any_of(stated_.begin(), stated_.end(), [&](const auto* stated) {
                   return stated->specifiers.is_pin() &&
                          stated->specifiers.contains(candidate.version);
               });
    }

    /// What speaks against the release, whichever of its files this is.
    std::optional<Rejection> objection(const Candidate& candidate,
                                       const std::optional<Timestamp>& cutoff) const {
        const pypi::IndexFile& file = *candidate.file;
        if (!python_.any_allowed_by(file.requires_python)) {
            return Rejection{Reason::python, file.requires_python};
        }
        if (auto why = object_by_pins(rules_.spec(), package_.name, candidate.version, file);
            !why.empty()) {
            return Rejection{Reason::unsuitable, std::move(why)};
        }
        const bool imported = is_pinned_release(rules_.spec(), package_.name, candidate.version);
        if (cutoff && (!file.upload_time || *file.upload_time > *cutoff)) {
            return Rejection{Reason::date};
        }
        if (file.yanked && !imported && !allows_yanked(candidate)) {
            return Rejection{Reason::yanked, *file.yanked};
        }
        if (candidate.version.is_prerelease() && candidate.url.empty() && !imported &&
            !allows_prereleases()) {
            return Rejection{Reason::prerelease};
        }
        for (const pypi::Requirement* constraint : constraints_) {
            if (!constraint->specifiers.contains(candidate.version)) {
                return Rejection{Reason::constraint, constraint->str()};
            }
        }
        if (const auto& object = rules_.request().object_to_release;
            object && candidate.url.empty()) {
            if (std::string why = object(package_.name, candidate.version); !why.empty()) {
                return Rejection{Reason::unsuitable, std::move(why)};
            }
        }
        return std::nullopt;
    }

    /// Fills in the version and kind of `candidate`, which is used again for the next file.
    void consider(Candidate& candidate, const std::optional<Timestamp>& cutoff) {
        const pypi::IndexFile& file = *candidate.file;
        auto wheel = pypi::WheelNameParts::try_parse(file.filename);
        auto version = wheel ? std::optional(std::move(wheel->version))
                             : pypi::sdist_version(file.filename, package_.name);
        if (wheel ? !pypi::is_spelling_of(wheel->name, package_.name)
                  : !version && candidate.url.empty()) {
            return;
        }
        candidate.version = std::move(version).value_or(pypi::Version());
        candidate.kind = wheel || !candidate.url.empty() ? PackageKind::wheel : PackageKind::sdist;
        const auto tag = wheel ? python_.rank(wheel->tags) : std::nullopt;
        auto rejection = objection(candidate, cutoff);
        if (!package_.conda_twins.empty()) {
            remember_release(candidate, wheel.has_value(), tag.has_value(), !rejection);
        }
        if (candidate.is_wheel() && !tag && (!rejection || rejection->reason != Reason::python)) {
            rejection = Rejection{Reason::tags};
        } else if (!wheel && is_placeholder(package_.name)) {
            rejection = Rejection{Reason::source_only};
        }
        if (rejection && explains_) {
            rejection->version = candidate.version;
            rejection->file = &file;
            package_.rejections.push_back(std::move(*rejection));
        } else if (!rejection && !candidate.url.empty()) {
            package_.candidates.push_back(candidate);
        } else if (!rejection) {
            best_.offer(candidate,
                        {!locked_.keeps(candidate), file.yanked.has_value(), tag.value_or(0),
                         wheel ? wheel->build : "", package_.sources.size() - 1});
        }
    }

    /// Notes what stand-ins need to know of the index's releases.
    void remember_release(const Candidate& candidate, bool is_wheel, bool fits, bool wanted) {
        const pypi::Version release = candidate.version.without_local();
        if (wanted) {
            published_.insert(release);
        }
        if (is_wheel && candidate.url.empty()) {
            // One that fits the target if there is any, and the first by name among equals.
            Candidate& known = any_wheel_.try_emplace(release, candidate).first->second;
            const bool first_to_fit = fits && fitting_.insert(release).second;
            if (first_to_fit || (fits == fitting_.contains(release) &&
                                 candidate.file->filename < known.file->filename)) {
                known = candidate;
            }
        }
    }

    Package& package_;
    const Rules& rules_;
    const PythonScope& python_;
    bool explains_;
    LockedChoice locked_;
    std::vector<const pypi::Requirement*> constraints_;
    std::vector<const pypi::Requirement*> stated_; ///< all that the manifest says of the project
    bool from_source_ = is_from_source(package_.name, rules_.spec());
    BestFiles best_;
    std::set<pypi::Version> published_;
    std::set<pypi::Version> fitting_;
    std::map<pypi::Version, Candidate> any_wheel_;
};

void list_files(Package& package, const Rules& rules, const PythonScope& python,
                const ProjectOrigins& origins, bool explains) {
    Listing listing(package, rules, python, explains);
    if (const std::string url = manifest_url(package.name, rules); !url.empty()) {
        listing.read_url(url);
        listing.finish();
        return;
    }
    if (!rules.request().conda_only.contains(package.name)) {
        for (const std::string& source : find_links_of(package.name, rules)) {
            listing.read(source);
        }
        for (const std::string& source : rules.indexes_for(package.name)) {
            if (listing.read(source) &&
                rules.spec().sources.index_strategy == IndexStrategy::first) {
                break;
            }
        }
        for (const auto& [url, on_offer] : origins.urls) {
            if (on_offer) {
                listing.offer_url(url);
            }
        }
    }
    if (origins.stand_ins) {
        listing.add_stand_ins();
    }
    listing.finish();
}

} // namespace

void prefetch_project(const std::string& project, const Rules& rules, const PythonScope* python) {
    if (!manifest_url(project, rules).empty() || rules.request().conda_only.contains(project)) {
        return;
    }
    // A name is not sent to a later index until the earlier ones are known to lack it.
    std::vector<std::string> sources = rules.indexes_for(project);
    if (rules.spec().sources.index_strategy == IndexStrategy::first && !sources.empty()) {
        sources.resize(1);
    }
    try {
        for (const std::string& source : sources) {
            WheelIndex& index = rules.sources().index(source);
            if (python != nullptr) {
                index.prefetch_fitting_files(project, python->shared_tags());
            } else {
                index.prefetch_files(project);
            }
        }
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): listing the project meets it again
    }
}

void list_project(Package& package, const Rules& rules, const PythonScope& python,
                  const ProjectOrigins& origins) {
    list_files(package, rules, python, origins, false);
    package.rejections.defer([&package, &rules, &python, &origins] {
        Package again{.name = package.name, .conda_twins = package.conda_twins};
        list_files(again, rules, python, origins, true);
        return again.rejections.all();
    });
}

} // namespace lockstep::resolver
