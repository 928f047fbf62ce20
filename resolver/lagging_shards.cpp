#include "resolver/lagging_shards.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "lockfiles/spec/site.hpp"
#include "packages/conda/condition.hpp"
#include "resolver/candidates/rules.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>

namespace lockstep {
namespace {

/// A channel with more names in a subdir is a general one such as conda-forge, whose whole repodata
/// is not worth fetching each time that a later channel supplies a package.
constexpr std::size_t most_names_of_small_channel = 5000;

class ChannelInFull final : public CondaChannel {
public:
    explicit ChannelInFull(CondaChannel& inner) : inner_(inner) {}

    void prefetch_records(const std::string& subdir, const std::string& name) override {
        inner_.prefetch_records(subdir, name);
    }
    std::span<const conda::Record> records(const std::string& subdir,
                                           const std::string& name) override {
        return inner_.records_in_full(subdir, name);
    }
    bool has_removed(const std::string& subdir, const std::string& name,
                     const std::string& filename) override {
        return inner_.has_removed(subdir, name, filename);
    }
    std::vector<std::string> names(const std::string& subdir) override {
        return inner_.names(subdir);
    }
    FileIdentity identity(const conda::Record& record) override { return inner_.identity(record); }

private:
    CondaChannel& inner_;
};

/// The same sources, of which some channels are read in full.
class CaughtUpSources final : public Sources {
public:
    explicit CaughtUpSources(Sources& inner) : inner_(inner) {}

    /// Not to be called during a solve.
    void read_in_full(const std::string& source) {
        in_full_.try_emplace(source, inner_.channel(source));
    }

    CondaChannel& channel(const std::string& source) override {
        ChannelInFull* own = find_in(in_full_, source);
        return own != nullptr ? *own : inner_.channel(source);
    }
    WheelIndex& index(const std::string& source) override { return inner_.index(source); }
    WheelIndex& direct(const std::string& url) override { return inner_.direct(url); }
    std::string source_of(const std::string& url) override { return inner_.source_of(url); }

private:
    Sources& inner_;
    std::map<std::string, ChannelInFull> in_full_;
};

/// Finds the channels whose shards lack what would have changed a result.
class LagFinder {
public:
    LagFinder(const ResolveRequest& request, Sources& sources, const Resolution& resolution)
        : rules_(request, sources), solution_(std::get_if<Solution>(&resolution)),
          conflict_(std::get_if<Conflict>(&resolution)) {}

    std::set<std::string> find() {
        const ResolveRequest& request = rules_.request();
        if (!rules_.uses_conda()) {
            return {};
        }
        where_possible([&] { check_locked_files(request.previous); });
        if (request.alignment) {
            // The target's solve by itself has been through the other checks.
            where_possible([&] { check_locked_files(request.alignment->alone); });
        } else {
            where_possible([&] { check_requests(); });
            where_possible([&] { check_earlier_channels(); });
        }
        return std::move(lagging_);
    }

private:
    /// A check may ask for what no solve needed, and so for what is absent or was never cached. An
    /// outage is an error, since it could hide the package that should have been locked.
    static void where_possible(const std::function<void()>& check) try {
        check();
    } catch (const Error& error) {
        if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::offline) {
            throw;
        }
    }

    /// Nothing for a malformed one, which rules out its build whatever the shards have.
    static std::optional<conda::MatchSpec> read_dependency(const std::string& text) try {
        return conda::MatchSpec::parse(text);
    } catch (const Error&) {
        return std::nullopt;
    }

    const LockedPackage* solved(const std::string& name) const {
        return solution_ == nullptr
                   ? nullptr
                   : first_where(solution_->target.packages, [&](const LockedPackage& one) {
                         return one.is_conda() && one.name == name;
                     });
    }

    void doubt(const std::string& source, const std::string& name) {
        CondaChannel& channel = rules_.sources().channel(source);
        for (const std::string& subdir : rules_.subdirs()) {
            if (!std::ranges::equal(channel.records(subdir, name),
                                    channel.records_in_full(subdir, name), {},
                                    &conda::Record::filename, &conda::Record::filename)) {
                lagging_.insert(source);
            }
        }
    }

    /// The builds that meet a spec on the first channel that has its name. If there are none, the
    /// channels up to that one are in doubt.
    std::vector<const conda::Record*> meeting(const conda::MatchSpec& spec) {
        std::vector<const conda::Record*> found;
        std::vector<std::string> asked;
        bool has_name =
            spec.name.starts_with("__") || find_provided(rules_.spec(), spec.name) != nullptr;
        for (const std::string& source : rules_.channels_for(spec.name)) {
            if (has_name) {
                break;
            }
            asked.push_back(source);
            for (const std::string& subdir : rules_.subdirs()) {
                for (const conda::Record& record :
                     rules_.sources().channel(source).records(subdir, spec.name)) {
                    has_name = true;
                    if (spec.matches(record)) {
                        found.push_back(&record);
                    }
                }
            }
        }
        for (std::size_t i = 0; found.empty() && i < asked.size(); ++i) {
            doubt(asked[i], spec.name);
        }
        return found;
    }

    /// A file that was locked before, and is not listed now.
    void check_locked_files(const LockedTarget* locked) {
        if (locked == nullptr) {
            return;
        }
        for (const LockedPackage& package : locked->packages) {
            const LockedConda* build = package.conda();
            const LockedPackage* now = solved(package.name);
            if (build == nullptr || (now != nullptr && now->file()->name == build->file.name) ||
                !contains(rules_.subdirs(), build->subdir) ||
                rules_.channel_called(package.source) != package.source.str()) {
                continue;
            }
            const auto listed =
                rules_.sources().channel(package.source).records(build->subdir, package.name);
            if (std::ranges::count(listed, build->file.name, &conda::Record::filename) == 0) {
                doubt(package.source, package.name);
            }
        }
    }

    void check_requests() {
        std::vector<conda::MatchSpec> requests = rules_.spec().requests.conda;
        if (const auto python = rules_.python_spec()) {
            requests.push_back(*python);
        }
        for (const auto& [name, pin] : rules_.spec().policy.conda_pins) {
            requests.push_back({.name = name,
                                .version = conda::VersionSpec::parse("==" + pin.version),
                                .build = pin.build});
        }
        for (const conda::MatchSpec& request : requests) {
            if (conflict_ != nullptr ? conflict_->packages.contains(request.name)
                                     : solved(request.name) != nullptr) {
                check_newest(request);
            }
        }
    }

    /// A need that nothing meets, or whose newest release was passed over and has such a need.
    void check_newest(const conda::MatchSpec& need) {
        std::vector<const conda::Record*> builds = meeting(need);
        std::erase_if(builds, [this](const conda::Record* build) {
            const auto cutoff = resolver::source_cutoff(rules_.spec(), build->channel);
            return cutoff && build->upload_time() > cutoff;
        });
        if (builds.empty()) {
            return;
        }
        const conda::Version& newest = (*std::ranges::max_element(builds, [](auto* a, auto* b) {
                                           return a->version < b->version;
                                       }))->version;
        const LockedPackage* taken = solved(need.name);
        const LockedPackage* kept = rules_.preference(Ecosystem::conda, need.name);
        const bool is_in_question =
            conflict_ != nullptr ? conflict_->packages.contains(need.name)
                                 : taken != nullptr && taken->version.str() != newest.str() &&
                                       (kept == nullptr || kept->version != taken->version);
        if (!is_in_question || !followed_.insert(need.name).second) {
            return;
        }
        for (const conda::Record* build : builds) {
            if (build->version != newest) {
                continue;
            }
            for (const std::string& text : build->depends) {
                if ((conflict_ != nullptr ? conflict_->packages.contains(conda::leading_name(text))
                                          : !conda::may_be_conditional(text)) &&
                    checked_.insert(text).second) {
                    if (const auto dependency = read_dependency(text)) {
                        check_newest(*dependency);
                    }
                }
            }
        }
    }

    /// A lab's new package must not give way to its namesake on a later channel.
    void check_earlier_channels() {
        const std::vector<std::string>& channels = rules_.spec().sources.channels;
        if (solution_ == nullptr || channels.size() < 2) {
            return;
        }
        for (auto source = channels.begin(); source != channels.end(); ++source) {
            std::vector<std::string> passed;
            for (const LockedPackage& package : solution_->target.packages) {
                if (package.is_conda() && rules_.channels_for(package.name) == channels &&
                    std::find(source + 1, channels.end(), package.source.str()) != channels.end()) {
                    passed.push_back(package.name);
                }
            }
            if (!passed.empty() && is_small(*source)) {
                for (const std::string& name : passed) {
                    doubt(*source, name);
                }
            }
        }
    }

    bool is_small(const std::string& source) const {
        return std::ranges::all_of(rules_.subdirs(), [&](const std::string& subdir) {
            return rules_.sources().channel(source).names(subdir).size() <=
                   most_names_of_small_channel;
        });
    }

    resolver::Rules rules_;
    const Solution* solution_; ///< one of these two is null
    const Conflict* conflict_;
    std::set<std::string> followed_; ///< names
    std::set<std::string> checked_;  ///< dependencies
    std::set<std::string> lagging_;
};

} // namespace

Resolution solve_past_lagging_shards(const ResolveRequest& request, Sources& sources,
                                     const std::function<Resolution(Sources&)>& solve) {
    // A channel that is read in full never lags, so this ends.
    for (CaughtUpSources caught_up(sources);;) {
        Resolution resolution = solve(caught_up);
        const std::set<std::string> lagging = LagFinder(request, caught_up, resolution).find();
        if (lagging.empty()) {
            return resolution;
        }
        for (const std::string& source : lagging) {
            caught_up.read_in_full(source);
        }
    }
}

} // namespace lockstep
