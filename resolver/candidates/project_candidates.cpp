#include "resolver/candidates/project_candidates.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/url.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "resolver/candidates/pins.hpp"

#include <algorithm>
#include <deque>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

using Reason = Rejection::Reason;

/// A file that the target can take, with what orders the files of one version as in pip.
struct UsableFile {
    ListedFile listed;
    pypi::Version version; ///< as this file spells it: `1.0` or `1.0.0`
    bool is_sdist = false;
    bool is_new = true; ///< false for the preference, which comes before all
    bool yanked = false;
    std::size_t tag = 0;
    std::string_view build;
    std::size_t source = 0; ///< the place among the package's sources

    /// The newest first, then wheels before the sdists, then the best.
    bool operator<(const UsableFile& other) const;
};

bool UsableFile::operator<(const UsableFile& other) const {
    if (const auto order = version <=> other.version; std::is_neq(order)) {
        return std::is_gt(order);
    }
    const auto rank = [](const UsableFile& each) {
        return std::tie(each.is_sdist, each.is_new, each.yanked, each.tag);
    };
    if (rank(*this) != rank(other)) {
        return rank(*this) < rank(other);
    }
    const auto ours = pypi::parse_build_tag(build);
    const auto theirs = pypi::parse_build_tag(other.build);
    return std::tie(theirs, source, listed.file->filename) <
           std::tie(ours, other.source, other.listed.file->filename);
}

/// Adds the best wheel and the best sdist of each version to the package's candidates, and puts all
/// of those newest first. An sdist beside a wheel is left out unless it is wanted or preferred:
/// otherwise every release that does not fit would be tried again, as its sdist.
void add_best_files(Package& package, const std::deque<UsableFile>& files, bool wants_sdists) {
    std::vector<const UsableFile*> sorted;
    sorted.reserve(files.size());
    for (auto each = files.rbegin(); each != files.rend(); ++each) {
        sorted.push_back(&*each);
    }
    std::stable_sort(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return *a < *b; });
    std::vector<const UsableFile*> best;
    const UsableFile* before = nullptr;
    for (const UsableFile* each : sorted) {
        if (before == nullptr || before->version != each->version ||
            (!before->is_sdist && each->is_sdist && (wants_sdists || !each->is_new))) {
            best.push_back(each);
        }
        before = each;
    }

    std::vector<Candidate> others = std::move(package.candidates);
    std::stable_sort(others.begin(), others.end(),
                     [](const Candidate& a, const Candidate& b) { return a.version > b.version; });
    std::vector<Candidate>& all = package.candidates = {};
    all.reserve(others.size() + best.size());
    auto other = others.begin();
    for (const UsableFile* each : best) {
        for (; other != others.end() && other->version >= each->version; ++other) {
            all.push_back(std::move(*other));
        }
        Distribution from{each->listed, package.sources[each->source]};
        Candidate& added = all.emplace_back();
        added.version = each->version;
        if (each->is_sdist) {
            added.details = SourcePackage{std::move(from)};
        } else {
            added.details = Wheel{std::move(from)};
        }
    }
    std::move(other, others.end(), std::back_inserter(all));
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

/// Whether the project's locked sdist stays: it does unless the manifest has changed in a way that
/// may let a wheel in.
bool keeps_sdist(const std::string& project, const Rules& rules) {
    const TargetSpec& before = rules.request().previous->spec;
    const TargetSpec& now = rules.spec();
    const auto inputs = [](const TargetSpec& spec) {
        return std::tie(spec.facts, spec.python, spec.sources.indexes, spec.sources.find_links);
    };
    return now.build_of(project).from_source ||
           (inputs(before) == inputs(now) && !before.build_of(project).from_source);
}

/// The same for a stand-in, if the previous lock has conda's build of its version.
bool keeps_stand_in(const Candidate& candidate, const Rules& rules) {
    const LockedPackage* locked = candidate.twin()->preference;
    if (locked == nullptr || project_version(*locked->version.conda()) != candidate.version) {
        return false;
    }
    const TargetSpec& before = rules.request().previous->spec;
    const TargetSpec& now = rules.spec();
    const auto inputs = [](const TargetSpec& spec) {
        return std::tie(spec.sources.indexes, spec.sources.find_links, spec.policy.torch_backend);
    };
    const auto remains = [&](const conda::MatchSpec& request) {
        return std::ranges::count(now.requests.conda, request.name, &conda::MatchSpec::name) > 0;
    };
    return inputs(before) == inputs(now) && std::ranges::all_of(before.requests.conda, remains);
}

/// Sorts the files of one project into candidates and, if it `explains`, rejections.
class ProjectLister {
public:
    ProjectLister(Package& package, const Rules& rules, const PythonScope& python, bool explains)
        : package_(package), rules_(rules), python_(python), explains_(explains),

          constraints_(rules.about(rules.spec().policy.constraints, package.name)),
          stated_(constraints_) {
        for (const auto* list : {&rules.spec().requests.pypi, &rules.spec().policy.overrides}) {
            append_all(stated_, rules.about(*list, package.name));
        }
    }

    /// Gives whether the source has the project at all.
    bool read(const std::string& source) {
        WheelIndex& index = rules_.sources().index(source);
        const auto files = explains_ || !package_.conda_twins.empty()
                               ? index.files(package_.name)
                               : index.fitting_files(package_.name, python_.shared_tags());
        const auto cutoff = source_cutoff(rules_.spec(), source);
        if (files.empty()) {
            return false;
        }
        if (cutoff && std::ranges::none_of(
                          files, [](const auto& file) { return file.upload_time.has_value(); })) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("cannot apply `exclude-newer` to `{}`", package_.name),
                        {fmt::format("`{}` gives no upload dates", without_credentials(source))},
                        fmt::format("to take its files whatever their age, add this to {}:\n"
                                    "exclude-newer-exempt = [\"{}\"]",
                                    rules_.spec().manifest.place(), without_credentials(source)));
        }
        package_.sources.push_back(source);
        Distribution from{{&index}, source};
        for (const pypi::IndexFile& file : files) {
            from.listed.file = &file;
            consider(from, cutoff);
        }
        return true;
    }

    void read_url(const std::string& url) {
        if (const PackageKind kind = rules_.source_reader().kind_of(url);
            kind != PackageKind::wheel) {
            add_source({{{}, rules_.sources().source_of(url), url}, kind});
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
            consider({{&index, &file}, rules_.sources().source_of(url), url}, std::nullopt);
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
                    {.details = SourcePackage{{.url = url}}, .failure = std::current_exception()});
            }
        }
    }

    void add_stand_ins(const std::vector<std::string>& heeded) {
        for (Package* twin : package_.conda_twins) {
            std::set<pypi::Version> versions;
            for (const Candidate& build : twin->candidates) {
                if (build.is_build_of(package_.name)) {
                    versions.insert(project_version(build.record()->version));
                }
            }
            for (const pypi::Version& version : versions) {
                const ListedFile* file =
                    find_in(any_wheel_.contains(version) ? any_wheel_ : any_sdist_, version);
                const auto listed = file != nullptr ? std::optional(*file) : std::nullopt;
                package_.candidates.push_back(
                    {.version = version, .details = StandIn{twin, listed, heeded}});
            }
        }
    }

    void finish(const ProjectOrigins& origins) {
        auto& candidates = package_.candidates;
        add_best_files(package_, usable_, from_source_);
        if (origins.old_sdists != OldSdists::allowed && !from_source_) {
            put_off_old_sdists();
        }
        if (origins.old_sdists == OldSdists::barred || origins.newer_than) {
            std::erase_if(candidates, [&](const Candidate& each) {
                return (origins.newer_than && each.version <= *origins.newer_than) ||
                       (origins.old_sdists == OldSdists::barred && each.is_source() &&
                        each.source()->is_put_off);
            });
        }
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
            const bool is_sdist = candidate.is_index_sdist();
            const int form = candidate.is_wheel() ? 0 : 1 + static_cast<int>(is_sdist);
            keys.emplace_back(from_source_ && !is_sdist, tier_of(candidate), release, form,
                              position);
        }
        std::sort(keys.begin(), keys.end());
        for (const auto& key : keys) {
            package_.ranking.push_back(std::get<4>(key));
        }
    }

private:
    void add_source(SourcePackage source) {
        ListedFile& listed = source.listed;
        if (source.kind == PackageKind::sdist) {
            listed.index = &rules_.sources().direct(source.url);
            listed.file = &listed.index->files(package_.name).front();
        }
        Candidate candidate{.details = source};
        read_source(candidate, package_, rules_);
        for (const pypi::Requirement* constraint : constraints_) {
            if (candidate.has_version() && !constraint->specifiers.contains(candidate.version)) {
                package_.rejected.push_back(
                    {Reason::constraint, constraint->str(), candidate.version, listed.file});
                return;
            }
        }
        package_.candidates.push_back(std::move(candidate));
    }

    bool is_locked_file(const Distribution& from) const {
        return locked_file_ != nullptr && locked_file_->name == from.listed.file->filename &&
               package_.preference->source == SourceName(from.source);
    }

    /// Whether the file is the preference, and still comes before all else.
    bool keeps(const Distribution& from, bool is_sdist) const {
        return is_locked_file(from) && (!is_sdist || keeps_sdist(package_.name, rules_));
    }

    /// Lower is better: the preference, its version, the index's releases and pre-releases, those
    /// that only conda has, and last a direct URL.
    int tier_of(const Candidate& candidate) const {
        if (candidate.is_direct()) {
            return 6;
        }
        if (candidate.is_distribution() ? keeps(*candidate.distribution(), candidate.is_source())
                                        : keeps_stand_in(candidate, rules_)) {
            return 0;
        }
        if (locked_version_ && std::is_eq(locked_version_->compare_public(candidate.version))) {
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

    /// Marks each sdist that is older than a better candidate which needs no build and which the
    /// manifest allows.
    void put_off_old_sdists() {
        std::vector<const Candidate*> ready_made;
        for (Candidate& candidate : package_.candidates) {
            if (!candidate.is_source()) {
                ready_made.push_back(&candidate);
            } else if (candidate.is_index_sdist()) {
                const int tier = tier_of(candidate);
                std::get<SourcePackage>(candidate.details).is_put_off =
                    std::ranges::any_of(ready_made, [&](const Candidate* other) {
                        return std::is_gt(other->version.compare_public(candidate.version)) &&
                               meets_manifest(other->version) && tier_of(*other) <= tier;
                    });
            }
        }
    }

    bool meets_manifest(const pypi::Version& version) const {
        return std::ranges::all_of(
            stated_, [&](const auto* stated) { return stated->specifiers.contains(version); });
    }

    bool allows_prereleases() const {
        const Prerelease policy = rules_.spec().policy.prerelease;
        if (policy == Prerelease::explicit_only) {
            return std::ranges::any_of(
                stated_, [](const auto* stated) { return stated->specifiers.names_prerelease(); });
        }
        return policy != Prerelease::disallow;
    }

    /// PEP 592: a yanked file is taken only if the lock has it or the manifest names its version.
    bool allows_yanked(const Distribution& from, const pypi::Version& version) const {
        return is_locked_file(from) || std::ranges::any_of(stated_, [&](const auto* stated) {
                   return stated->specifiers.is_pin() && stated->specifiers.contains(version);
               });
    }

    /// What speaks against the release, whichever of its files this is.
    std::optional<Rejection> objection(const Distribution& from, const pypi::Version& version,
                                       const std::optional<Timestamp>& cutoff) const {
        const pypi::IndexFile& file = *from.listed.file;
        if (!python_.any_allowed_by(file.requires_python)) {
            return Rejection{Reason::python, file.requires_python};
        }
        if (auto why = object_by_pins(rules_.spec(), package_.name, version, file); !why.empty()) {
            return Rejection{
                .reason = Reason::unsuitable, .detail = std::move(why), .is_by_pin = true};
        }
        const bool pinned = is_pinned_release(rules_.spec(), package_.name, version);
        if (cutoff && (!file.upload_time || *file.upload_time > *cutoff)) {
            return Rejection{Reason::date};
        }
        if (file.yanked && !pinned && !allows_yanked(from, version)) {
            return Rejection{Reason::yanked, *file.yanked};
        }
        if (version.is_prerelease() && from.url.empty() && !pinned && !allows_prereleases()) {
            return Rejection{Reason::prerelease};
        }
        for (const pypi::Requirement* constraint : constraints_) {
            if (!constraint->specifiers.contains(version)) {
                return Rejection{Reason::constraint, constraint->str()};
            }
        }
        if (const auto& object = rules_.request().object_to_release; object && from.url.empty()) {
            if (std::string why = object(package_.name, version); !why.empty()) {
                return Rejection{Reason::unsuitable, std::move(why)};
            }
        }
        return std::nullopt;
    }

    std::optional<Rejection> object_by_limits(const pypi::Version& version, bool is_sdist) const {
        std::string why = rules_.object_by_limits({.name = package_.name,
                                                   .projects = {package_.name},
                                                   .version = version,
                                                   .is_source = is_sdist});
        return why.empty() ? std::nullopt
                           : std::optional(Rejection{Reason::unsuitable, std::move(why)});
    }

    void consider(const Distribution& from, const std::optional<Timestamp>& cutoff) {
        const pypi::IndexFile& file = *from.listed.file;
        auto wheel = pypi::WheelNameParts::try_parse(file.filename);
        auto named = wheel ? std::optional(std::move(wheel->version))
                           : pypi::sdist_version(file.filename, package_.name);
        const bool is_sdist = !wheel && from.url.empty();
        if (wheel ? !pypi::is_spelling_of(wheel->name, package_.name) : is_sdist && !named) {
            return;
        }
        pypi::Version version = std::move(named).value_or(pypi::Version());
        const auto tag = wheel ? python_.rank(wheel->tags) : std::nullopt;
        auto rejection = objection(from, version, cutoff);
        if (!package_.conda_twins.empty()) {
            if (!rejection) {
                published_.insert(version.without_local());
            }
            if (wheel && from.url.empty()) {
                remember_wheel(from.listed, version.without_local(), tag.has_value());
            } else if (is_sdist) {
                ListedFile& known = any_sdist_.try_emplace(version, from.listed).first->second;
                known = file.filename < known.file->filename ? from.listed : known;
            }
        }
        if (!is_sdist && !tag && (!rejection || rejection->reason != Reason::python)) {
            rejection = Rejection{Reason::tags};
        } else if (!wheel && is_placeholder(package_.name)) {
            rejection = Rejection{Reason::source_only};
        } else if (is_sdist && !rejection && bars_sdists_) {
            rejection = Rejection{Reason::only_binary};
        } else if (!rejection && rules_.has_limits()) {
            rejection = object_by_limits(version, is_sdist);
        }
        if (rejection && explains_) {
            rejection->version = std::move(version);
            rejection->file = &file;
            package_.rejected.push_back(std::move(*rejection));
        } else if (!rejection && !from.url.empty()) {
            package_.candidates.push_back({.version = std::move(version), .details = Wheel{from}});
        } else if (!rejection) {
            usable_.push_back({from.listed, std::move(version), is_sdist, !keeps(from, is_sdist),
                               file.yanked.has_value(), tag.value_or(0), wheel ? wheel->build : "",
                               package_.sources.size() - 1});
        }
    }

    /// Keeps a wheel of each release for stand-ins: one that fits the target if there is any, and
    /// the first by name among equals.
    void remember_wheel(const ListedFile& wheel, const pypi::Version& release, bool fits) {
        ListedFile& known = any_wheel_.try_emplace(release, wheel).first->second;
        const bool first_to_fit = fits && fitting_.insert(release).second;
        if (first_to_fit ||
            (fits == fitting_.contains(release) && wheel.file->filename < known.file->filename)) {
            known = wheel;
        }
    }

    Package& package_;
    const Rules& rules_;
    const PythonScope& python_;
    bool explains_;
    const LockedFile* locked_file_ =
        package_.preference != nullptr ? package_.preference->file() : nullptr;
    std::optional<pypi::Version> locked_version_ =
        package_.preference != nullptr ? package_.preference->version.pep440() : std::nullopt;
    std::vector<const pypi::Requirement*> constraints_;
    std::vector<const pypi::Requirement*> stated_; ///< all that the manifest says of the project
    bool from_source_ = rules_.spec().build_of(package_.name).from_source;
    bool bars_sdists_ = bars_sdists(rules_.spec(), package_.name);
    std::deque<UsableFile> usable_;
    std::set<pypi::Version> published_;
    std::set<pypi::Version> fitting_;
    std::map<pypi::Version, ListedFile> any_wheel_;
    std::map<pypi::Version, ListedFile> any_sdist_; ///< for stand-ins too, the first by name
};

void list_files(Package& package, const Rules& rules, const PythonScope& python,
                const ProjectOrigins& origins, bool explains) {
    ProjectLister lister(package, rules, python, explains);
    if (const std::string url = manifest_url(package.name, rules); !url.empty()) {
        lister.read_url(url);
        lister.finish(origins);
        return;
    }
    if (!rules.request().conda_only.contains(package.name)) {
        if (rules.withheld().contains(package.name)) {
            package.is_withheld = true;
            return;
        }
        for (const std::string& source : find_links_sources(rules.spec().sources)) {
            if (!rules.spec().sources.package_index.contains(package.name)) {
                lister.read(source);
            }
        }
        for (const std::string& source : rules.indexes_for(package.name)) {
            if (lister.read(source) &&
                rules.spec().sources.index_strategy == IndexStrategy::first) {
                break;
            }
        }
        for (const auto& [url, on_offer] : origins.urls) {
            if (on_offer) {
                lister.offer_url(url);
            }
        }
    }
    if (origins.stand_ins) {
        lister.add_stand_ins({origins.heeded.begin(), origins.heeded.end()});
    }
    lister.finish(origins);
}

} // namespace

bool bars_sdists(const TargetSpec& spec, const std::string& project) {
    const std::vector<std::string>& names = spec.policy.only_binary;
    return (contains(names, "*") || contains(names, project)) &&
           !spec.build_of(project).from_source;
}

void prefetch_project(const std::string& project, const Rules& rules, const PythonScope* python) {
    if (!manifest_url(project, rules).empty() || rules.request().conda_only.contains(project) ||
        rules.withheld().contains(project)) {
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
    package.list_rejections = [&package, &rules, &python, &origins] {
        Package again{.name = package.name,
                      .preference = package.preference,
                      .conda_twins = package.conda_twins};
        list_files(again, rules, python, origins, true);
        return std::move(again.rejected);
    };
}

void read_source(Candidate& candidate, const Package& package, const Rules& rules) {
    auto& source = std::get<SourcePackage>(candidate.details);
    if (source.is_put_off) {
        return;
    }
    SourceQuery query{source.location(package.name),
                      source.url.empty() ? candidate.version : PackageVersion(),
                      source.listed.index, source.listed.file};
    if (package.preference != nullptr &&
        SourceLocation::of(*package.preference) == query.location) {
        query.preference = package.preference;
    } else if (source.kind == PackageKind::git && !rules.request().upgrades(package.name)) {
        query.preference = entry_at(query.location, rules.request().siblings);
    }
    const SourceRelease& release = rules.source_reader().read(query);
    source.release = &release;
    candidate.metadata = release.metadata ? &*release.metadata : nullptr;
    if (!source.url.empty()) {
        const auto version = release.version.pep440();
        candidate.version = version.value_or(pypi::Version());
        source.has_version = version.has_value();
    }
}

} // namespace lockstep::resolver
