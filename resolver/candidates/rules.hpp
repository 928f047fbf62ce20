#pragma once

#include "packages/conda/project_names.hpp"
#include "resolver/candidates/wishes.hpp"
#include "resolver/interface/resolution.hpp"

namespace lockstep::resolver {

/// A decision about a channel that a dependency names: the name is tied to it, or never will be.
struct ChannelChoice {
    std::string name;
    std::string channel;
    bool is_tied = false;
    bool operator==(const ChannelChoice&) const = default;
};

/// A request, arranged for the questions that listing candidates asks.
class Rules {
public:
    /// No index may be asked about the `withheld` projects.
    Rules(const ResolveRequest& request, Sources& sources, std::set<std::string> withheld = {});

    const ResolveRequest& request() const { return request_; }
    const TargetSpec& spec() const { return request_.spec; }
    Sources& sources() const { return sources_; }
    SourceReader& source_reader() const;
    const std::set<std::string>& withheld() const { return withheld_; }
    const conda::ProjectNames& names() const { return names_; }
    /// Null unless the target is being aligned.
    const WishList* wishes() const { return wishes_.get(); }
    /// False with the system interpreter, where no channel is ever asked.
    bool uses_conda() const { return spec().interpreter == Interpreter::conda; }

    /// The manifest's `python` as a conda spec; nothing if it has none.
    std::optional<conda::MatchSpec> python_spec() const;
    /// The channels in which to look for a name, in order.
    std::vector<std::string> channels_for(const std::string& name) const;
    /// The channel of the manifest that a dependency means by a name or a URL, or "" if none. A
    /// package can never bring in another.
    std::string channel_called(const std::string& written) const;
    /// Whether neither the manifest nor a choice has said if the name comes from this channel.
    bool is_undecided(const std::string& name, const std::string& channel) const;
    const std::vector<ChannelChoice>& channel_choices() const { return channel_choices_; }
    Rules with_channel_choices(std::vector<ChannelChoice> choices) const;
    /// The indexes in which to look for a project, in order, without the find-links locations.
    std::vector<std::string> indexes_for(const std::string& project) const;
    std::vector<std::string> subdirs() const;
    /// Starts on the index of every channel.
    void prefetch_channels() const;

    /// What the previous lock holds for a name, unless it is to be upgraded. For a project that may
    /// be a conda package.
    const LockedPackage* preference(Ecosystem ecosystem, const std::string& name) const;

    bool has_limits() const { return !limits_.empty(); }
    /// Why a move or a limit of the request rules the offer out, or "".
    std::string object_by_limits(const PackageOffer& offer) const;

    /// A wheel's own metadata, unless the manifest declares other. Throws as its index does.
    const pypi::Metadata& metadata_of(WheelIndex& index, const pypi::IndexFile& wheel) const;

    /// Those of `requirements` that name the project and whose marker holds on the target.
    std::vector<const pypi::Requirement*> about(const std::vector<pypi::Requirement>& requirements,
                                                const std::string& project) const;
    /// Sets the Python for which the markers of constraints and overrides are read.
    void assume_python(const pypi::Version& version);

private:
    const ResolveRequest& request_;
    Sources& sources_;
    conda::ProjectNames names_;
    std::set<std::string> withheld_;
    std::shared_ptr<RecordedSources> recorded_; ///< for a request without a reader
    std::shared_ptr<const WishList> wishes_;
    /// By the wheel's own. Copies share it, since candidates point into it.
    std::shared_ptr<std::map<const pypi::Metadata*, pypi::Metadata>> declared_ =
        std::make_shared<std::map<const pypi::Metadata*, pypi::Metadata>>();
    std::map<std::string, const LockedPackage*> conda_preferences_;
    std::map<std::string, const LockedPackage*> project_preferences_;
    std::vector<VersionLimit> limits_;
    std::optional<pypi::MarkerEnvironment> environment_;
    std::vector<ChannelChoice> channel_choices_;
};

/// The cut-off date, unless the source is exempt from it. A span must have been given its time.
std::optional<Timestamp> source_cutoff(const TargetSpec& spec, const std::string& source);

/// The source name of each find-links location.
std::vector<std::string> find_links_sources(const SourceSettings& settings);

/// A conda version as a project's version; `0` if PEP 440 cannot express it.
pypi::Version project_version(const conda::Version& version);

} // namespace lockstep::resolver
