#pragma once

#include "lockfiles/spec/target_spec.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "packages/sources.hpp"

#include <deque>

namespace lockstep::pip {

/// A file that the target could install.
struct Offer {
    enum class State {
        unopened,
        usable,
        mislabelled, ///< its metadata names another release, so the version's next file is tried
        invalid,     ///< its metadata cannot be parsed, which rules out the whole version
    };

    std::string project;
    pypi::Version version;
    const pypi::IndexFile* file = nullptr;
    WheelIndex* index = nullptr;
    std::string source;
    std::string url;                     ///< only for a direct URL
    std::optional<std::size_t> tag_rank; ///< nothing for a source archive
    std::optional<pypi::WheelName::BuildTag> build;

    State state = State::unopened;
    const pypi::Metadata* metadata = nullptr; ///< null if `unread` says why
    std::string unread;
};

/// Lists and orders files as pip does. Offers stay at their addresses.
class Finder {
public:
    Finder(const TargetSpec& spec, Sources& sources);

    const pypi::Version& python() const { return python_; }
    const pypi::MarkerEnvironment& environment() const { return environment_; }

    void prefetch(const std::string& project);
    /// The files of all indexes together that meet the clauses, best first.
    std::vector<Offer*> matching(const std::string& project, const pypi::SpecifierSet& clauses);
    /// The file at a direct URL. Null if the target cannot install it.
    Offer* at_url(const std::string& project, const std::string& url);
    /// Reads the metadata, once.
    static Offer::State open(Offer& offer);

private:
    const std::vector<Offer*>& offers_of(const std::string& project);
    Offer* admit(Offer offer);

    const TargetSpec& spec_;
    Sources& sources_;
    std::vector<std::string> source_names_;
    pypi::Version python_;
    pypi::MarkerEnvironment environment_;
    pypi::TagPriority tags_;
    std::deque<Offer> offers_;
    std::map<std::string, std::vector<Offer*>> by_project_;
    std::map<std::string, Offer*> by_url_;
};

} // namespace lockstep::pip
